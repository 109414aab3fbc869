"""A split carries the verifier's findings, and is verified again whenever what they rest on has changed."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sasp_core.codes import Code
from sasp_core.errors import SaspError
from sasp_core.features.fingerprints import fingerprints
from sasp_core.links.analysis import Analysis
from sasp_core.links.inputs import analyse
from sasp_core.links.verdicts import Verdicts, from_stored, read_verdicts, still_standing
from sasp_core.notices import Notice
from sasp_core.progress import Progress, silent
from sasp_core.splits.store.manifest import Draft, Split
from sasp_core.splits.store.record import SplitRecord
from sasp_core.splits.verify import VERSION, Verification, verify
from sasp_core.storage.cache import digest

Labels = NDArray[np.int32]

MOST_CHECKED_EXACTLY = 150_000
"""Past this many images, an exact check of τ would undo the time that an approximate search was chosen to save."""


def examined(draft: Draft, analysis: Analysis, progress: Progress) -> Verification:
    rules = draft.rules_under(analysis)
    if rules.tau < 1 and analysis.similarity.cells and len(draft.dataset) > MOST_CHECKED_EXACTLY:
        found = verify(analysis, draft.partition, replace(rules, tau=1.0), progress=progress)
        return replace(found, findings=(*found.findings, Notice(Code.TAU_UNCHECKED)))
    return verify(analysis, draft.partition, rules, progress=progress)


def sealed(
    draft: Draft, analysis: Analysis, found: Verification, units: Labels, domains: Labels, progress: Progress
) -> Split:
    digests = analysis.features.sha256
    split = Split(
        draft.dataset,
        draft.partition,
        draft.cluster_of_image,
        draft.scope_of_image,
        draft.scene_of_image,
        draft.role_of_image,
        draft.settings,
        SplitRecord(**dict(draft.record), findings=list(found.findings)),
        sha256=digests,
        fingerprints=fingerprints(draft.dataset.paths, digests.astype(str).tolist(), progress),
        unit_of_image=units,
        domain_of_image=domains,
        verified_as="",
    )
    return replace(split, verified_as=_seal(split, analysis.judged.verdicts))


def checked(split: Split, progress: Progress = silent, device: str = "auto") -> Split:
    """With findings that hold now. If the evidence cannot be had, the split still opens, and they say so."""
    try:
        verdicts = verdicts_for(split)[0]
        if split.verified_as == _seal(split, verdicts):
            return split
        analysis = analyse(split.dataset, split.settings.but(device=device), progress, verdicts)
    except SaspError as error:
        known = [one for one in split.record.findings if one.code is not Code.NO_EVIDENCE]
        return _with_findings(split, [Notice(Code.NO_EVIDENCE, {"cause": str(error)}), *known])
    split = _with_findings(split, list(examined(split, analysis, progress).findings))
    return replace(split, verified_as=_seal(split, verdicts))


def verdicts_for(split: Split) -> tuple[Verdicts, list[Notice]]:
    """This user's own, over those that the split carries and that still stand."""
    carried, own = from_stored(split.record.verdicts), read_verdicts()
    verdicts = {**still_standing(carried, split.settings.verdicts), **own}
    lapsed = sum(verdicts.get(pair) != verdict for pair, verdict in carried.items())
    return verdicts, [Notice(Code.VERDICTS_LAPSED, {"count": lapsed})] if lapsed else []


def _with_findings(split: Split, findings: list[Notice]) -> Split:
    return replace(split, record=split.record.model_copy(update={"findings": findings}))


def _seal(split: Split, verdicts: Verdicts) -> str:
    dataset, settings, table = split.dataset, split.settings, b""
    with suppress(OSError):
        table = Path(settings.groups).read_bytes() if settings.groups else b""
    digests = set(split.sha256.astype(str).tolist()) if verdicts else set()
    return digest(
        VERSION,
        dataset.images,
        split.sha256,
        np.frombuffer(split.packed.tobytes(), np.uint8),
        dataset.is_test,
        *(part for column in sorted(dataset.metadata) for part in (column, dataset.metadata[column])),
        np.frombuffer(table, np.uint8),
        [split.tau, settings.group_column, settings.group_pattern, settings.resplit],
        [settings.test_where, settings.balance, settings.dedupe, sorted(split.record.pins.items())],
        sorted(one for one in verdicts.items() if digests.issuperset(one[0])),
        [one.code.name for one in split.record.findings],
    )
