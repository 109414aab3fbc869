"""A model's score with its interval, apart for leaked and clean images, and the slices on which it fails."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows
from sasp_core.scores.measures.intervals import MIN_CLUSTERS, LeakEffect, describe_effect, leak_effect
from sasp_core.scores.outcomes import Estimate, Outcomes
from sasp_core.scores.slices import MOST_SLICES, Slice, clusters_of, find_slices
from sasp_core.splits.existing import Existing
from sasp_core.storage.files import FORMAT_VERSION
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.tables import as_csv
from sasp_core.words import counted

if TYPE_CHECKING:
    import pandas as pd

SCORE = ResultKind("score", "score.json", "slices.csv", "report.html", signs=("format_version", "slices"))


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
    outcomes: Outcomes
    existing: Existing
    leaked_rows: Rows  # the images with a proven link to their training data
    notes: Sequence[str] = ()
    words: Sequence[str] | None = None  # that name the model on a command line, if any can

    def __repr__(self) -> str:
        return f"<Scored: {self.headline} {counted(len(self.slices), 'slice')} beyond chance>"

    @property
    def analysis(self) -> Analysis:
        return self.existing.analysis

    @cached_property
    def _clusters(self) -> NDArray[np.int32]:
        return clusters_of(self.analysis, self.outcomes.rows)

    @cached_property
    def overall(self) -> Estimate:
        return self.outcomes.estimate(self.outcomes.rows, self._clusters)

    @property
    def score(self) -> float | None:
        return self.overall.score

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.overall.interval

    @cached_property
    def leaked(self) -> Estimate:
        return self.outcomes.estimate(self.leaked_rows, self._clusters)

    @cached_property
    def clean(self) -> Estimate:
        rows = np.setdiff1d(self.outcomes.rows, self.leaked_rows)
        return self.outcomes.estimate(rows, self._clusters) if self.leaked.images else self.overall

    @cached_property
    def effect(self) -> LeakEffect | None:
        """Of leaks, over the classes that leaked and clean images share. A loss has no classes."""
        if (predictions := self.outcomes.predictions) is None:
            return None
        return leak_effect(predictions, self.leaked_rows, self.analysis.graph.cluster_of_image)

    @cached_property
    def slices(self) -> list[Slice]:
        ours = self.existing.given.ours
        return find_slices(self.outcomes, self.analysis, self._clusters, ours.unit_of_image if ours else None)

    @property
    def headline(self) -> str:
        outcomes = self.outcomes
        return f"{outcomes.metric} is {outcomes.in_words(self.overall)} on {counted(len(outcomes.rows), 'image')}."

    @property
    def about_interval(self) -> str:
        if self.interval:
            return "Brackets hold 95% intervals, from resampling whole clusters of linked images."
        return f"No interval is given: it needs {MIN_CLUSTERS} clusters of images that are not linked to each other."

    @property
    def about_leaks(self) -> str:
        outcomes, leaked, clean = self.outcomes, self.leaked, self.clean
        if not leaked.images:
            return "No scored image has a proven link to the training data of this split."
        if self.effect:
            return describe_effect(self.effect, outcomes.metric)
        return (
            f"{outcomes.metric} is {outcomes.in_words(leaked)} on {leaked.images:,} leaked images, and "
            f"{outcomes.in_words(clean)} on {clean.images:,} clean ones."
        )

    @property
    def about_slices(self) -> str:
        if not self.slices:
            return "No slice is worse than chance would explain. One with few images could still be missed."
        more = " The search stopped there, so there may be more." * (len(self.slices) >= MOST_SLICES)
        return f"The model fails beyond chance on {counted(len(self.slices), 'slice')}.{more}"

    def about(self, one: Slice) -> str:
        return f"{self.outcomes.in_words(one.estimate)} on {counted(one.estimate.images, 'image')}"

    @property
    def lines(self) -> list[str]:
        slices = [f"  {one.name}: {self.about(one)}" for one in self.slices]
        return [f"{self.headline} {self.about_interval}", self.about_leaks, self.about_slices, *slices, *self.notes]

    @property
    def summary(self) -> dict[str, Any]:
        """What score.json holds."""
        return {
            "format_version": FORMAT_VERSION,
            "metric": self.outcomes.metric,
            **asdict(self.overall),
            "leaked": asdict(self.leaked),
            "clean": asdict(self.clean),
            "slices": [
                {"name": one.name, "kind": one.kind, **asdict(one.estimate), "traits": one.traits}
                for one in self.slices
            ],
            "notes": list(self.notes),
        }

    @property
    def slices_csv(self) -> str:
        images = self.analysis.dataset.images
        return as_csv(("slice", "image"), ((one.name, images[row]) for one in self.slices for row in one.rows))

    @cached_property
    def slice_of_image(self) -> NDArray[np.str_]:
        """The worst slice that holds each image, or ""."""
        worst = np.full(len(self.analysis.dataset), -1)
        for at, one in reversed(list(enumerate(self.slices))):
            worst[one.rows] = at
        return np.array([*(one.name for one in self.slices), ""])[worst]

    @property
    def groups_csv(self) -> str:
        """A table for CDRO: each slice, and all other images."""
        names = (name or "the rest" for name in self.slice_of_image.tolist())
        return as_csv(("image", "group"), zip(self.analysis.dataset.images, names, strict=True))

    def to_frame(self) -> "pd.DataFrame":
        """`image`, `error`, `leaks` and `slice`: on a DataFrame's index, or for each of `dataset.images`."""
        dataset = self.analysis.dataset
        error = np.full(len(dataset), np.nan)
        error[self.outcomes.rows] = self.outcomes.error
        leaks = np.isin(np.arange(len(dataset)), self.leaked_rows)
        return dataset.as_frame({"error": (error, np.nan), "leaks": (leaks, False), "slice": (self.slice_of_image, "")})
