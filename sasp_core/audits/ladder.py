"""The ladder: a stand-in model's score as the split gets stricter, and what that says in one sentence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sasp_core.audits.field import FieldCheck, check_field
from sasp_core.audits.rungs import MOST_PROPOSALS, STRICTNESS, TITLES, Draws, draw_rungs, proposed
from sasp_core.audits.stand_in import DISTANCES, MOST_QUERIES, StandIn
from sasp_core.codes import Code
from sasp_core.links.analysis import Analysis
from sasp_core.notices import Notice, RefusedError, texts
from sasp_core.progress import Progress, silent
from sasp_core.settings import Settings
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.model import Partition

_UNDER = {"audited": "under this split", "own": "under the dataset's own split", "random": "under a random split"}
_FEWEST = 30  # scored images
_VAGUE = 0.06  # two spreads that add up to more could hide an illusion that matters


@dataclass(frozen=True, eq=False, repr=False)
class Rung:
    name: str
    title: str
    score: float
    spread: float
    distances: NDArray[np.float32]  # of held-out images to training data
    settings: Mapping[str, object] | None  # the changes that adopt it, if any do
    holds_out_classes: bool = False
    typical: tuple[int, int] | None = None  # the held-out image at the median distance, and its nearest in training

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
    """A quick test model's score under ever stricter splits, from `ladder`.

    Attributes:
        rungs: One for each split, with its `name`, `title`, `score` and `spread`.
        metric: What the scores measure.
        chance: The same for a random split with the labels shuffled. None without labels.
        beats_chance: Whether the random split's score is clearly above that. None without labels.
        conclusion: What the scores show, in plain words, and which split to use if they can tell.
        notes: Remarks beside the conclusion.
    """

    analysis: Analysis
    metric: str
    rungs: list[Rung]
    notices: tuple[Notice, ...]
    chance: Rung | None = None  # the random rung with the labels shuffled, if there are labels
    left_out: tuple[Rung, ...] = ()  # since they hold out classes
    field: FieldCheck | None = None

    def __repr__(self) -> str:
        return f"<Ladder of {self.metric}: {', '.join(f'{one.name} {one.score:.3f}' for one in self.rungs)[:150]}>"

    def _repr_html_(self) -> str:
        return import_module("sasp_core.reports.notebook").ladder_page(self)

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
    def beats_chance(self) -> bool | None:
        """Is the random rung clearly above chance? None without labels."""
        return self["random"].lies_above(self.chance) if self.chance else None

    @property
    def doubt(self) -> str | None:
        """Why no conclusion can be drawn, if none can."""
        start, scenes = self.start, self["scenes"]
        if (count := min(len(start.distances), len(scenes.distances))) < _FEWEST:
            return f"There are too few images to tell how much of a score is illusion: only {count} can be scored."
        if self.chance and not self.beats_chance:
            return (
                f"The quick test model is at chance on these labels: {self.shown(self['random'])} under a random "
                f"split, and {self.shown(self.chance)} with the labels shuffled. It says nothing about any split."
            )
        if scenes.holds_out_classes:
            return "Some classes have a single scene, so a strict split holds them out, and its score says nothing."
        is_close = not (start.lies_above(scenes) or scenes.lies_above(start) or self._is_below_random)
        if self.has_labels and is_close and start.spread + scenes.spread > _VAGUE:
            return f"{self._scores}: too few images to tell whether they differ."
        return None

    @property
    def has_illusion(self) -> bool:
        return not self.doubt and self.start.lies_above(self["scenes"])

    @property
    def has_stricter_domains(self) -> bool:
        return not self.doubt and any(one.name == "domains" and self["scenes"].lies_above(one) for one in self.rungs)

    @property
    def _is_below_random(self) -> bool:
        return self.start.name == "audited" and self.has_labels and self["random"].lies_above(self.start)

    @property
    def _scores(self) -> str:
        opening = f"A quick test model scores {self.shown(self.start)}"
        if not self.has_labels:
            opening = f"With no labels to score, held-out images lie {self.shown(self.start)} from training data"
        if self._is_below_random and not self.start.lies_above(self["scenes"]):
            return f"{opening} under this split, where a random one would claim {self.shown(self['random'])}"
        return f"{opening} {_UNDER[self.start.name]} and {self.shown(self['scenes'])} with scenes kept whole"

    @property
    def conclusion(self) -> str:
        """It ends with the split to use, unless there is a `doubt`."""
        if self.doubt:
            return self.doubt
        start, scenes, choice = self.start, self["scenes"], "Use the default split, which keeps scenes whole"
        if self.has_illusion and self.has_labels:
            finding = f": {round(100 * start.score) - round(100 * scenes.score)} points of that are illusion"
        elif self.has_illusion:
            finding = ": that split makes them look more familiar than they are"
        elif self._is_below_random:
            finding = ""
        else:
            finding = ": keeping them whole is no stricter here" if scenes.lies_above(start) else ": about the same"
        if not self.has_illusion and start.name != "random":
            kept = _UNDER[start.name].removeprefix("under ")
            choice = f"Use {kept} if it has no leak, and otherwise new folds that keep scenes whole"
        if self.has_stricter_domains:
            finding += f"; on whole new domains it is {self.shown(self['domains'])}"
            choice += ". If the model will meet new sites or cameras, use whole domains"
        return f"{self._scores}{finding}. {choice}."

    def summary(self) -> dict[str, Any]:
        """What `sasp ladder --json` prints."""
        rungs = [
            {"rung": one.name, **{key: round(getattr(one, key), 4) for key in ("score", "spread", "distance")}}
            for one in self.rungs
        ]
        summary: dict[str, Any] = {
            "metric": self.metric,
            "rungs": rungs,
            "conclusion": self.conclusion,
            "notes": self.notes,
        }
        summary |= {"chance": self.chance and round(self.chance.score, 4), "beats_chance": self.beats_chance}
        return summary | {"field": self.field.summary()} if self.field else summary


def with_field(ladder: Ladder, folder: str | Path, settings: Settings, progress: Progress = silent) -> Ladder:
    distances = {one.name: one.distances for one in (*ladder.rungs, *ladder.left_out)}
    rungs = {name: distances[name] for name in ("random", *STRICTNESS)}
    return replace(ladder, field=check_field(ladder.analysis, folder, rungs, settings, progress))


def ladder_settings(settings: Settings) -> Settings:
    """Without what the rungs themselves vary."""
    return settings.but(method="sasp", strictness="scenes")


def climb_anew(
    analysis: Analysis, settings: Settings, progress: Progress = silent, audited: Partition | None = None
) -> Ladder:
    """The ladder trains nothing, so it can do without a test set that is too costly to keep."""
    try:
        return climb(Splitter(analysis, ladder_settings(settings), progress), progress, audited)
    except RefusedError as error:
        if error.notice.code is not Code.TEST_TOO_COSTLY:
            raise
    ladder = climb_anew(analysis, settings.but(resplit=True), progress, audited)
    return replace(ladder, notices=(*ladder.notices, Notice(Code.LADDER_RESPLIT)))


def climb(splitter: Splitter, progress: Progress = silent, audited: Partition | None = None) -> Ladder:
    """`splitter` has `ladder_settings`. `audited` is one more split to score."""
    stand_in, rungs = StandIn(splitter.analysis, splitter.settings.seed), []
    draws = list(_with_audited(draw_rungs(splitter, progress), audited))
    randoms = draws[0].partitions
    are_classes_rare = not stand_in.has_labels or stand_in.holds_out_classes(randoms[0])  # then no split is to blame
    for done, one in enumerate(draws):
        progress("Scoring a quick test model", done, len(draws))
        queries, partners, distances = stand_in.distances(one.partitions[0])
        if len(distances):  # an own split may have no image that trains
            holds_out = not are_classes_rare and any(map(stand_in.holds_out_classes, one.partitions))
            middle, score = np.argsort(distances, kind="stable")[len(distances) // 2], stand_in.score(one.partitions)
            typical = int(queries[middle]), int(partners[middle])
            rungs.append(Rung(one.name, one.title, *score, distances, one.settings, holds_out, typical))
    left_out = tuple(one for one in rungs if one.holds_out_classes and one.name not in ("links", "scenes"))
    notices = [Notice(Code.RUNGS_HOLD_OUT_CLASSES, {"names": [one.title for one in left_out]})] * bool(left_out)
    if len(stand_in.queries(randoms[0])) == MOST_QUERIES:
        notices.append(Notice(Code.LADDER_SAMPLED, {"count": MOST_QUERIES}))
    if others := [one.title for one in proposed(splitter)[MOST_PROPOSALS:]]:
        notices.append(Notice(Code.RUNGS_LEFT_OUT, {"names": others}))
    chance = None
    if stand_in.has_labels:
        chance = Rung("chance", "Chance", *stand_in.score(randoms, shuffled=True), rungs[0].distances, None)
    rungs = [one for one in rungs if one not in left_out]
    return Ladder(splitter.analysis, stand_in.metric, rungs, tuple(notices), chance, left_out)


def _with_audited(draws: Iterator[Draws], audited: Partition | None) -> Iterator[Draws]:
    yield next(draws)
    if audited is not None:
        yield Draws("audited", TITLES["audited"], [audited], None)
    yield from draws
