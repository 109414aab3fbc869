"""The ladder: a stand-in model's score as the split gets stricter, and what that says in one sentence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.field import FieldCheck, check_field
from sasp_core.audits.rungs import MOST_PROPOSALS, STRICTNESS, TITLES, Draws, draw_rungs, proposed
from sasp_core.audits.stand_in import DISTANCES, MOST_QUERIES, StandIn
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Code, Notice, texts
from sasp_core.progress import Progress, silent
from sasp_core.settings import Settings
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import Partition

_UNDER = {"audited": "under this split", "own": "under the dataset's own split", "random": "under a random split"}


@dataclass(frozen=True, eq=False, repr=False)
class Rung:
    name: str
    title: str
    score: float
    spread: float
    distances: NDArray[np.float32]  # of held-out images to training data
    settings: Mapping[str, object] | None  # the changes that adopt it, if any do

    def __repr__(self) -> str:
        return f"<Rung {self.name}: {self.score:.3f} ± {self.spread:.3f}>"

    @property
    def distance(self) -> float:
        return float(np.median(self.distances)) if len(self.distances) else 0.0

    def lies_above(self, other: "Rung") -> bool:
        """A difference within the spread is none."""
        return self.score - other.score > self.spread + other.spread


@dataclass(frozen=True, eq=False, repr=False)
class Ladder:
    analysis: Analysis
    metric: str
    rungs: list[Rung]
    notices: tuple[Notice, ...]
    field: FieldCheck | None = None

    def __repr__(self) -> str:
        return f"<Ladder of {self.metric}: {', '.join(f'{one.name} {one.score:.3f}' for one in self.rungs)[:150]}>"

    def __getitem__(self, name: str) -> Rung:
        return {rung.name: rung for rung in self.rungs}[name]

    @property
    def has_labels(self) -> bool:
        return self.metric != DISTANCES

    @property
    def notes(self) -> list[str]:
        return texts(self.notices)

    def shown(self, rung: Rung) -> str:
        return f"{rung.score:.0%}" if self.has_labels else f"{1 - rung.score:.3f}"

    @property
    def start(self) -> Rung:
        """The split that was audited, or else the dataset's own, or else a random one."""
        return next(rung for name in _UNDER for rung in self.rungs if rung.name == name)

    @property
    def has_illusion(self) -> bool:
        return self.start.lies_above(self["scenes"])

    @property
    def conclusion(self) -> str:
        start, scenes, domains = self.start, self["scenes"], self["domains"]
        if not self.has_labels:
            opening = f"With no labels for a stand-in model, held-out images lie {self.shown(start)} from training data"
            finding = "that split makes them look more familiar than they are"
        else:
            opening = f"A stand-in model scores {self.shown(start)}"
            finding = f"{round(100 * start.score) - round(100 * scenes.score)} points of that are illusion"
        if not self.has_illusion:
            finding = (
                "keeping them whole is no stricter here"
                if scenes.lies_above(start)
                else "no difference, within the spread"
            )
        beyond = f"; on whole new domains it is {self.shown(domains)}" if scenes.lies_above(domains) else ""
        if start.name == "audited" and not self.has_illusion and self.has_labels and self["random"].lies_above(start):
            return f"{opening} under this split, where a random one would claim {self.shown(self['random'])}{beyond}."
        return f"{opening} {_UNDER[start.name]} and {self.shown(scenes)} with scenes kept whole: {finding}{beyond}."

    def summary(self) -> dict[str, Any]:
        """What `sasp ladder --json` prints."""
        rungs = [
            {"rung": one.name, **{key: round(getattr(one, key), 4) for key in ("score", "spread", "distance")}}
            for one in self.rungs
        ]
        summary = {"metric": self.metric, "rungs": rungs, "conclusion": self.conclusion, "notes": self.notes}
        return summary | {"field": self.field.summary()} if self.field else summary


def with_field(ladder: Ladder, folder: str | Path, settings: Settings, progress: Progress = silent) -> Ladder:
    rungs = {name: ladder[name].distances for name in ("random", *STRICTNESS)}
    return replace(ladder, field=check_field(ladder.analysis, folder, rungs, settings, progress))


def ladder_settings(settings: Settings) -> Settings:
    """Without what the rungs themselves vary."""
    return settings.but(method="sasp", strictness="scenes")


def climb(splitter: Splitter, progress: Progress = silent, audited: Partition | None = None) -> Ladder:
    """`splitter` has `ladder_settings`. `audited` is one more split to score."""
    stand_in, rungs = StandIn(splitter.analysis, splitter.settings.seed), []
    draws = list(_with_audited(draw_rungs(splitter, progress), audited))
    for done, one in enumerate(draws):
        progress("Scoring the stand-in", done, len(draws))
        distances = stand_in.distances(one.partitions[0])
        if len(distances):  # an own split may have no image that trains
            rungs.append(Rung(one.name, one.title, *stand_in.score(one.partitions), distances, one.settings))
    notices = []
    if len(stand_in.queries(draws[0].partitions[0])) == MOST_QUERIES:
        notices.append(Notice(Code.LADDER_SAMPLED, {"count": MOST_QUERIES}))
    if others := [one.title for one in proposed(splitter)[MOST_PROPOSALS:]]:
        notices.append(Notice(Code.RUNGS_LEFT_OUT, {"names": others}))
    return Ladder(splitter.analysis, stand_in.metric, rungs, tuple(notices))


def _with_audited(draws: Iterator[Draws], audited: Partition | None) -> Iterator[Draws]:
    yield next(draws)
    if audited is not None:
        yield Draws("audited", TITLES["audited"], [audited], None)
    yield from draws
