"""What an audit's reader should do next, and the ladder that goes with the audit."""

from sasp_core.audits.findings import Audit
from sasp_core.audits.ladder import Ladder, climb_anew
from sasp_core.codes import Code
from sasp_core.errors import SplitError
from sasp_core.notices import RefusedError
from sasp_core.progress import Progress, silent
from sasp_core.splits.existing import own_folds
from sasp_core.splits.status import Status

_STEP_FOR = {
    Code.DATASET_CHANGED: "Bring the split up to date with the dataset (sasp extend), and audit it again.",
    Code.NO_FOLD: "Give every image a fold in the table, or the fold 'dropped', and audit it again.",
    Code.FOLDS_EDITED: "Undo the edit to folds.csv, or have it checked and recorded (sasp repair).",
    Code.GROUPS_UNMATCHED: "Correct the table of groups, and audit the split again.",
    Code.MANY_UNCHECKED: "Restore the images that were not checked, or give every image a fold in a table (--split).",
}


def ladder_of(audit: Audit, progress: Progress = silent) -> Ladder | str:
    """With the audited split among its rungs; or why there is none."""
    if audit.analysis.dataset.roots:
        return "The ladder compares splits of one dataset, and this audit compares two datasets."
    audited, own = audit.partition.once, own_folds(audit.analysis.dataset)
    is_own = own is not None and (own.name_of_image == audited.name_of_image).all()
    try:
        return climb_anew(audit.analysis, audit.existing.settings, progress, None if is_own else audited)
    except SplitError as error:
        cause = error.notice.statement if isinstance(error, RefusedError) else error
        return f"There is no ladder, as stricter folds cannot be made. {cause}"


def next_steps(audit: Audit, ladder: Ladder | None) -> list[str]:
    codes, status = {one.code for one in audit.findings}, audit.status
    steps = [step for code, step in _STEP_FOR.items() if code in codes]
    if status is Status.LIKELY:
        steps.append("Look at the pairs in likely.csv. Unless they are unrelated, treat them as leaks.")
    if audit.analysis.dataset.roots:
        step = "Take the training images in pairs.csv out of that set, or their partners out of the benchmark's score."
        return (
            [*steps, step]
            if len(audit.leaks)
            else steps or ["No image of the benchmark was found in the training set."]
        )
    if len(audit.leaked_rows) or status is Status.LIKELY or (ladder and ladder.has_illusion):
        steps.append("Do not report this split's score as the model's score on new data.")
        steps.append("Make new folds that keep scenes whole (sasp split), and train again.")
    if status is Status.LEAKS:
        steps.append("If the split must stay, remove its proven leaks by moving the fewest images (sasp repair).")
    if status is Status.NONE_FOUND and Code.NO_IDS in codes:
        steps.append("If the images come from patients, sites or videos, give their ids (--groups) and audit again.")
    if ladder and ladder.has_stricter_domains:
        steps.append(
            "If the model will meet new sites or cameras, hold out whole domains (sasp split --whole-domains)."
        )
    if status is Status.NONE_FOUND:
        steps.append("Rule out what was not checked, and audit the split again whenever images are added.")
    return steps
