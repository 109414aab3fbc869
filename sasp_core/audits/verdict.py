"""An audit in words: its status, what was found, what was looked for, and what was not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sasp_core.codes import Code, Level
from sasp_core.dataset.model import Dataset
from sasp_core.fixes import IN_TERMINAL, Fix, advice
from sasp_core.links.analysis import Analysis
from sasp_core.links.edges import Strength
from sasp_core.notices import Notice
from sasp_core.splits.existing import Existing
from sasp_core.splits.gaps import MANY
from sasp_core.splits.leaks import Leaks
from sasp_core.splits.status import TITLES, Status, at_level, status_of
from sasp_core.words import few

Summary = Mapping[str, Any]


def subject(existing: Existing) -> str:
    dataset, name = existing.analysis.dataset, existing.given.name
    return name if dataset.roots else f"{dataset.root.name}, {name}"


def heading(status: Status, existing: Existing) -> str:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in existing.given.dropped.items())
    return f"{TITLES[status]}: {subject(existing)}." + f" Images left out of it: {dropped}." * bool(dropped)


def lines(existing: Existing, findings: Sequence[Notice], summary: Summary, leaked: Leaks) -> list[str]:
    """The gravest first. `leaked` has one link for each image that leaks into training."""
    analysis, status = existing.analysis, status_of(findings)
    grave = [one for one in at_level(findings, Level.LEAK) if one.code is not Code.LINKS_CROSS]
    likely = [] if len(leaked) else at_level(findings, Level.LIKELY)  # it would count the proven ones again
    said = [one.statement for one in (*grave, *likely)]
    if summary["stale"]:
        said.append("The split is stale: it does not describe the dataset as it is now.")
    said += [one.statement for one in at_level(findings, Level.INCOMPLETE)]
    about_leaks = _about_leaks(analysis, summary, leaked)
    said = about_leaks + said if len(leaked) else said + about_leaks
    said += [*_about_suspicions(analysis, summary, status, with_hints=not likely), _about_lookalikes(summary)]
    return said + _about_search(analysis, findings) if status is Status.NONE_FOUND else said


def not_checked(findings: Sequence[Notice], dataset: Dataset, words: Mapping[Fix, str] = IN_TERMINAL) -> list[str]:
    return [
        *(one.worded(words) for one in at_level(findings, Level.GAP)),
        *[f"Whatever was left out by problems in reading the dataset ({len(dataset.problems):,})."]
        * bool(dataset.problems),
        "Whether a pretrained model has already seen these images, and whether the labels are right.",
        "Whether the model will meet images like these in use." + advice([Fix.CHECK_FIELD], words),
    ]


def _about_leaks(analysis: Analysis, summary: Summary, leaked: Leaks) -> list[str]:
    names, held_out = list(summary["folds"]), summary["held_out"]
    said = [f"None of the {held_out:,} held-out images has a proven link to training."]
    if len(leaked):
        counts = np.bincount(leaked.side_a, minlength=len(names))
        where = few((f"{count:,} in {name}" for name, count in zip(names, counts, strict=True) if count), 10)
        kinds = leaked.by_kind(analysis.graph.kinds)
        how = ", ".join(f"{kind.phrase} ({count:,})" for kind, count in kinds.items() if count)
        target = "train" if "train" in names else "the folds that train for them"
        said = [
            f"{len(leaked):,} of {held_out:,} held-out images leak into training.",
            f"There are {where}. What links them to {target}: {how}.",
        ]
    if others := summary["leaks"] - len(leaked):
        opening, verb = "Another" if len(leaked) else "But", "is" if others == 1 else "are"
        said.append(f"{opening} {others:,} {verb} linked only to another held-out fold, such as val to test.")
    return said


def _about_suspicions(analysis: Analysis, summary: Summary, status: Status, *, with_hints: bool) -> list[str]:
    found = {kind: count for kind in analysis.graph.kinds if (count := summary["likely"].get(kind.name))}
    hints = {kind: count for kind, count in found.items() if kind.strength is Strength.HINT}
    said = []
    if hints and with_hints:
        how = ", ".join(f"{kind.phrase} ({count:,})" for kind, count in hints.items())
        count, more = sum(hints.values()), " more" * bool(summary["leaks_into_training"])
        said.append(
            f"{count:,} may leak: {how}. Such links can be wrong, and under {MANY:.0%} of the images have one."
            if status is Status.NONE_FOUND
            else f"{count:,}{more} probably leak, although no pixels prove it: {how}."
        )
    if backdrops := sum(found.values()) - sum(hints.values()):
        said.append(f"{backdrops:,} share only a backdrop with training, which is no leak.")
    return said


def _about_lookalikes(summary: Summary) -> str:
    cutoff = summary["cutoff"]
    if summary["cutoff_says_nothing"] and summary["above_cutoff"]:
        return (
            f"Similarity alone says nothing about this dataset, where nearly all images look alike: "
            f"{summary['above_cutoff']:,} held-out ones are above {cutoff:g} to training, which no split could avoid."
        )
    if count := summary["lookalikes"]:
        return f"{count:,} other images are lookalikes, with a similarity above {cutoff:g} to training but no proof."
    subject = "No other image" if summary["leaks_into_training"] else "No image"
    return f"{subject} has a similarity above {cutoff:g} to training data."


def _about_search(analysis: Analysis, findings: Sequence[Notice]) -> list[str]:
    groups, codes = len(analysis.groups.names), {one.code for one in findings}
    sought = {
        "copies": True,
        "shared pixels": analysis.features.options.overlap,
        "other views of one subject": Code.TOO_FEW_FOR_RELATIVES not in codes,
        "neighbouring frames, and what names, columns and EXIF tags show": analysis.uses_hints,
        f"any of {groups:,} groups on both sides": groups,
    }
    said = [f"Looked for: {'; '.join(what for what, applies in sought.items() if applies)}."]
    return said + ["Patients, sites and videos could not be checked, as no ids are known."] * (Code.NO_IDS in codes)
