"""A model's score with its interval, apart for leaked and clean images, and the slices on which it fails."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.structure.groups import Groups
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows
from sasp_core.scores.breakdown import Part, by_class, by_group, measure_of
from sasp_core.scores.candidates import FEWEST, Origin, facts_of
from sasp_core.scores.clusters import Clusters, clusters_of
from sasp_core.scores.describing import Describer
from sasp_core.scores.measures.intervals import LeakEffect, describe_effect, leak_effect
from sasp_core.scores.outcomes import FEWEST_CLUSTERS, Estimate, Outcomes
from sasp_core.scores.slices import MOST_SLICES, Slice, find_slices, hard_sets, slice_of
from sasp_core.splits.existing import Existing
from sasp_core.storage.files import FORMAT_VERSION
from sasp_core.storage.ledger import ResultKind
from sasp_core.storage.tables import as_csv
from sasp_core.words import counted, few

if TYPE_CHECKING:
    import pandas as pd

SCORE = ResultKind("score", "score.json", "slices.csv", "report.html", signs=("format_version", "slices"))
_FEW_GROUPS = (
    " These images are of only a few groups or scenes, so a slice may be one hard patient or site, and its interval "
    "says nothing about others."
)


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
    """A model's score on held-out images, from `score`.

    Attributes:
        score: The accuracy, mAP50, mean absolute error or mean loss.
        interval: Its low and high end. None with too few clusters to tell.
        leaked: The `score`, `interval` and number of `images` for those with a proven link to the training data.
        clean: The same for the other images.
        slices: Where the model does worse than chance explains, worst first, each with `name`, `rows` and `traits`.
        lines: All of this in plain sentences.
        summary: The content of score.json.
    """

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
    def _clusters(self) -> Clusters:
        return clusters_of(self.analysis, self.outcomes.rows)

    @cached_property
    def overall(self) -> Estimate:
        return self.outcomes.estimate(self.outcomes.rows, self._clusters.of_score)

    @property
    def score(self) -> float | None:
        return self.overall.score

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.overall.interval

    @cached_property
    def leaked(self) -> Estimate:
        return self.outcomes.estimate(self.leaked_rows, self._clusters.of_score)

    @cached_property
    def clean(self) -> Estimate:
        rows = np.setdiff1d(self.outcomes.rows, self.leaked_rows)
        return self.outcomes.estimate(rows, self._clusters.of_score) if self.leaked.images else self.overall

    @cached_property
    def effect(self) -> LeakEffect | None:
        """Of leaks, over the classes that leaked and clean images share. A loss has no classes."""
        if (predictions := self.outcomes.predictions) is None:
            return None
        return leak_effect(predictions, self.leaked_rows, self._clusters.of_score)

    @cached_property
    def slices(self) -> list[Slice]:
        scenes = ours.unit_of_image if (ours := self.existing.given.ours) else None
        return find_slices(self.outcomes, self.analysis, self._describer, self._clusters.of_slices, scenes)

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self.analysis.dataset, self.outcomes.rows, facts_of(self.analysis))

    @cached_property
    def groupings(self) -> dict[str, Groups]:
        """What the score can be broken down by, beside the classes."""
        found = {"domain": self.analysis.domains_as_groups, **self._units}
        return {kind: groups for kind, groups in found.items() if len(groups.names) > 1}

    @property
    def kinds(self) -> list[str]:
        return ["class"] * (len(self.analysis.dataset.class_names) > 0) + list(self.groupings)

    def parts(self, kind: str) -> list[Part]:
        """Every class, domain or group that has a score, the worst first, whether or not chance explains it."""
        if kind == "class":
            return by_class(self.outcomes, self.analysis.dataset, self.score or 0)
        return by_group(self.outcomes, self.analysis.dataset, self.groupings[kind])

    def opened(self, part: Part, kind: str) -> Slice:
        origin = Origin(kind, part.name, part.everywhere, part.class_id)
        return slice_of(part.rows, origin, self.outcomes, self._describer, self._clusters.of_slices)

    @property
    def headline(self) -> str:
        outcomes = self.outcomes
        models = len(outcomes.predictions.by_model()) if outcomes.predictions else 1
        mean = f", as the mean of {models} parts" * (models > 1)
        return (
            f"{outcomes.metric} is {outcomes.in_words(self.overall)} on {counted(len(outcomes.rows), 'image')}{mean}."
        )

    @property
    def about_interval(self) -> str:
        if self.interval:
            return "Brackets hold 95% intervals, from resampling whole clusters of linked images."
        return f"No interval is given: it needs {FEWEST_CLUSTERS} clusters of images that are not linked to each other."

    @property
    def about_guessing(self) -> str:
        """Where one class is common, a high accuracy may show no skill. Empty if the model clearly beats a guess."""
        outcomes, dataset = self.outcomes, self.analysis.dataset
        if outcomes.is_loss or outcomes.has_boxes or self.score is None:
            return ""
        weights = outcomes.values(outcomes.rows)[1]
        shares = np.bincount(dataset.class_of_image[outcomes.rows], weights) / weights.sum()
        if shares.max() < (self.interval or [self.score])[0] - 1e-9:
            return ""
        return (
            f"Always answering “{dataset.class_names[shares.argmax()]}” would score {shares.max():.1%}, "
            "so this accuracy does not show that the model has learnt anything."
        )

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
            none = "No slice is worse than chance would explain."
            answers = few(self._describer.facts.answers)
            untried = f" These columns look like a model's output, and were not tried: {answers}." * bool(answers)
            return f"{none} {self._about_clumps or 'One with few images could still be missed.'}{untried}"
        more = " The search stopped there, so there may be more." * (len(self.slices) >= MOST_SLICES)
        found = f"On {counted(len(self.slices), 'slice')} the model does worse than chance would explain.{more}"
        whole, parts = (len(np.unique(one[self.outcomes.rows])) for one in self._clusters)
        return found + _FEW_GROUPS * (parts > 2 * whole)

    @property
    def _about_clumps(self) -> str:
        """A patient or a scene can be hard all by itself, which makes no slice, as chance treats it as one case."""
        outcomes, (kind, groups) = self.outcomes, next(iter(self._units.items()))
        hard = hard_sets(outcomes, groups.group_of_image[outcomes.rows], self.analysis.dataset)
        if not len(hard):
            return ""
        is_in = np.isin(groups.group_of_image[outcomes.rows], hard)
        errors = outcomes.is_failure if outcomes.is_loss else outcomes.error  # a loss may be negative
        return (
            f"But the errors come in clumps: {errors[is_in].sum() / errors.sum():.0%} of them lie in "
            f"{counted(len(hard), kind)}, with {is_in.mean():.0%} of the images: "
            f"{few(groups.names[at] for at in hard)}."
        )

    @cached_property
    def _units(self) -> dict[str, Groups]:
        """The groups, or else the larger clusters."""
        if (groups := self.analysis.groups).names:
            return {"group": groups}
        clusters, images = self._clusters.of_score, self.analysis.dataset.images
        large = np.flatnonzero(np.bincount(clusters[self.outcomes.rows]) >= FEWEST)
        names = [f"images like {images[(clusters == one).argmax()].rpartition('/')[2]}" for one in large]
        return {
            "cluster": Groups(tuple(names), np.where(np.isin(clusters, large), np.searchsorted(large, clusters), -1))
        }

    def about(self, one: Slice) -> str:
        """Its score, and why it is a slice where that score does not show it."""
        outcomes, score = self.outcomes, one.estimate.score
        words = f"{outcomes.in_words(one.estimate)} on {counted(one.estimate.images, 'image')}"
        if score is None and outcomes.predictions:
            alarms = int(outcomes.is_shown(outcomes.predictions.on(one.rows)).sum())
            return f"{words}, which have no objects but {counted(alarms, 'false alarm')}"
        sign = 1 if outcomes.is_loss else -1
        if score is None or sign * score > sign * (self.score or 0):
            return words
        if outcomes.is_loss:  # it is tested by its ranks, and a few huge ones elsewhere lift the mean
            own, usual = np.median(outcomes.values(one.rows)[0]), np.median(outcomes.error)
            if own > usual:
                return f"{words}, with a median of {outcomes.shown(own)} against {outcomes.shown(usual)} for all"
        if one.kind == "class" or one not in self.slices:
            return words
        found = measure_of(outcomes, self.analysis.dataset)(one.rows)
        if found and sign * score > sign * found[2]:
            return f"{words}, against {outcomes.shown(found[2])} for all images of its classes"
        return words

    @property
    def lines(self) -> list[str]:
        slices = [f"  {one.name}: {self.about(one)}" for one in self.slices]
        about_score = filter(None, [f"{self.headline} {self.about_interval}", self.about_guessing, self.about_leaks])
        return [*about_score, self.about_slices, *slices, *self.notes]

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
            "notes": list(filter(None, [self.about_guessing, *self.notes])),
        }

    @property
    def slices_csv(self) -> str:
        images = self.analysis.dataset.images
        return as_csv(("slice", "image"), ((one.name, images[row]) for one in self.slices for row in one.rows))

    @cached_property
    def place_of_image(self) -> NDArray[np.intp]:
        """Among `slices`, of the worst that holds each image; or -1."""
        worst = np.full(len(self.analysis.dataset), -1)
        for at, one in reversed(list(enumerate(self.slices))):
            worst[one.rows] = at
        return worst

    def groups_csv(self, slices: Sequence[Slice] | None = None) -> str:
        """A table for CDRO, of all images, scored or not: these slices or else all, and the rest."""
        names = np.full(len(self.analysis.dataset), "the rest", object)
        for one in reversed(self.slices if slices is None else slices):
            names[one.extended(self.analysis)] = one.name
        return as_csv(("image", "group"), zip(self.analysis.dataset.images, names, strict=True))

    def to_frame(self) -> "pd.DataFrame":
        """`image`, `error`, `leaks` and `slice`: on a DataFrame's index, or for each of `dataset.images`."""
        dataset = self.analysis.dataset
        error = np.full(len(dataset), np.nan)
        error[self.outcomes.rows] = self.outcomes.error
        leaks = np.isin(np.arange(len(dataset)), self.leaked_rows)
        names = np.array([*(one.name for one in self.slices), ""])[self.place_of_image]
        return dataset.as_frame({"error": (error, np.nan), "leaks": (leaks, False), "slice": (names, "")})
