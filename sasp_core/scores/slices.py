"""The slices on which a model fails beyond chance."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sasp_core.dataset.model import Dataset
from sasp_core.links.analysis import Analysis
from sasp_core.rows import Rows, Subset
from sasp_core.scores import excess
from sasp_core.scores.candidates import (
    FEWEST,
    Candidates,
    Origin,
    candidates,
    classes_of_boxes,
    classes_of_images,
    sets_by,
)
from sasp_core.scores.chance import Errors, excesses
from sasp_core.scores.describing import Describer
from sasp_core.scores.outcomes import Estimate, Outcomes

MOST_SLICES = 10
_LEVEL, _LEVEL_OF_CLASSES = 0.03, 0.01  # how often errors at random give any slice
_FEWEST_FAILURES = 5  # with fewer, the noise is estimated from the very errors that it is to judge
_VOTERS = 5
_NEARLY_AS_CLEAR = 0.9  # then a slice with a name goes before one without
_ALIKE = 0.3  # the correlation between two slices' mean looks, above which they are one


@dataclass(frozen=True, eq=False)
class Slice:
    name: str
    kind: str
    rows: Rows  # the worst first
    estimate: Estimate
    traits: list[str]  # what sets it apart
    outcomes: Outcomes
    everywhere: Rows | None = None  # with the images that were not scored, where a name says which those are

    @property
    def failures(self) -> Rows:
        return self.outcomes.failures_among(self.rows)

    def extended(self, analysis: Analysis) -> Subset:
        """Of all images, since a model trains on those that were not scored. They go as their neighbours do."""
        from sklearn.neighbors import KNeighborsClassifier

        rows, scored = np.arange(len(analysis.dataset)), self.outcomes.rows
        is_inside = np.isin(rows, self.rows if self.everywhere is None else self.everywhere)
        others = np.setdiff1d(rows[analysis.dataset.is_decodable], scored)
        if self.everywhere is None and len(others):
            looks = _looks(analysis)
            voters = KNeighborsClassifier(_VOTERS, metric="cosine").fit(looks[scored], is_inside[scored])
            is_inside[others] = voters.predict(looks[others])
        return is_inside


def find_slices(
    outcomes: Outcomes,
    analysis: Analysis,
    describer: Describer,
    clusters: NDArray[np.int32],
    scene_of_image: NDArray[np.int32] | None = None,
) -> list[Slice]:
    """The worst first. Each is found among the images that clearer ones leave, so none repeats another."""
    rows, dataset = outcomes.rows, analysis.dataset
    errors = excess.of_images(outcomes, dataset, clusters[rows])
    fails = outcomes.is_loss | outcomes.is_failure
    found = _clearest(candidates(analysis, rows, describer.facts, scene_of_image), errors, _LEVEL, fails)
    found = _joined(found, analysis, rows)
    is_left = ~np.any([np.zeros(len(rows), bool), *(members for _, members in found)], axis=0)
    if outcomes.has_boxes:
        errors, place, class_id = excess.of_classes(outcomes, dataset, clusters[rows])
        tried, fails = classes_of_boxes(dataset, class_id), errors.error > 0
    else:
        errors, place = replace(errors, stratum=np.zeros(len(rows), int)), np.arange(len(rows))
        tried = classes_of_images(dataset, rows)
    sets = [(origin, rows[members]) for origin, members in found]
    classes = _clearest(tried, errors, _LEVEL_OF_CLASSES, fails, is_left[place])
    sets += [(origin, rows[place[own]]) for origin, own in classes]
    slices = [slice_of(own, origin, outcomes, describer, clusters) for origin, own in sets]
    return _worst_first(slices, -1 if outcomes.is_loss else 1)


def slice_of(
    rows: Rows, origin: Origin, outcomes: Outcomes, describer: Describer, clusters: NDArray[np.int32]
) -> Slice:
    """With its interval, and what sets it apart."""
    scored_on = rows
    if origin.class_id is not None:  # a weak false alarm anywhere counts in its mAP
        outcomes, scored_on = outcomes.of_class(origin.class_id), outcomes.rows
    rows, estimate = outcomes.worst_first(rows), replace(outcomes.estimate(scored_on, clusters), images=len(rows))
    name, traits = describer.describe(rows, origin)
    return Slice(name, origin.kind, rows, estimate, traits, outcomes, origin.everywhere)


def hard_sets(outcomes: Outcomes, set_of_scored: NDArray[np.integer], dataset: Dataset) -> Rows:
    """The sets with more errors than their images would have if each failed on its own, the clearest first."""
    count = len(outcomes.rows)
    members = sets_by(set_of_scored)
    large = np.flatnonzero(members.sum(axis=1) >= FEWEST)
    found = excesses(
        members[large], excess.of_images(outcomes, dataset, np.arange(count)), np.ones(count, bool), _LEVEL
    )
    return large[np.argsort(-found)[: np.count_nonzero(found > 1)]]


def _worst_first(slices: list[Slice], sign: int) -> list[Slice]:
    """Of slices whose intervals overlap, the largest is the worst."""
    left, ordered = list(slices), []
    spans = {one: one.estimate.interval or (one.estimate.score or 0,) * 2 for one in slices}
    while left:
        low, high = spans[min(left, key=lambda one: sign * (one.estimate.score or 0))]
        ordered.append(
            max((one for one in left if spans[one][0] <= high and low <= spans[one][1]), key=lambda one: len(one.rows))
        )
        left.remove(ordered[-1])
    return ordered


def _clearest(
    tried: Candidates, errors: Errors, level: float, fails: Subset, among: Subset | None = None
) -> list[tuple[Origin, Subset]]:
    origins, members, residual = tried.origins, tried.members, errors.residuals()
    has_name, found = np.array([bool(one.name) for one in origins], bool), list[tuple[Origin, Subset]]()
    is_left = np.ones(members.shape[1], bool) if among is None else among.copy()
    while len(found) < MOST_SLICES and is_left.any():
        # What is left may be the easy part, and the worst of that is no failure unless it is worse than the whole.
        clearness = excesses(members, errors, is_left, level, has_name) * (members @ (residual * is_left) > 0)
        clearness *= (has_name | (members @ is_left >= FEWEST)) & (members @ (is_left & fails) >= _FEWEST_FAILURES)
        if not (clearness > 1).any():
            break
        is_good = has_name & (clearness > max(1, _NEARLY_AS_CLEAR * clearness.max()))
        best = int((clearness * is_good if is_good.any() else clearness).argmax())
        own = members[[best]].toarray()[0] > 0
        if origins[best].kind == "range":  # a wider range takes the place of those within it
            found = [one for one in found if one[0].kind not in ("range", "class") or (one[1] > own).any()]
        found.append((origins[best], own if has_name[best] else own & is_left))
        is_left &= ~own
    return found


def _looks(analysis: Analysis) -> NDArray[np.float32]:
    features = analysis.features
    return (features.embeddings if features.textures is None else features.textures).astype(np.float32, copy=False)


def _joined(found: list[tuple[Origin, Subset]], analysis: Analysis, rows: Rows) -> list[tuple[Origin, Subset]]:
    """No tree holds a kind of picture in exactly one branch, so nameless slices that look alike are joined."""
    looks, joined = _looks(analysis)[rows], list[tuple[Origin, Subset]]()
    looks -= looks.mean(axis=0)

    def likeness(one: Subset, other: Subset) -> float:
        a, b = one @ looks, other @ looks
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))

    for origin, members in found:
        alike = [-1 if origin.name or other.name else likeness(members, theirs) for other, theirs in joined]
        if max(alike, default=-1) > _ALIKE:
            at = int(np.argmax(alike))
            joined[at] = Origin("neighbourhood"), joined[at][1] | members
        else:
            joined.append((origin, members))
    return joined
