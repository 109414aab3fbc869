"""What an audit's reader should do next, what the audit did not check, and the ladder that goes with it."""

from sasp_core.audits.findings import Audit
from sasp_core.audits.ladder import Ladder, climb, ladder_settings
from sasp_core.dataset.structure.fold_table import has_own_split, own_split
from sasp_core.errors import SplitError
from sasp_core.notices import RefusedError
from sasp_core.progress import Progress, silent
from sasp_core.splits.existing import partition_of
from sasp_core.splits.make.splitter import Splitter
from sasp_core.words import few


def ladder_of(audit: Audit, progress: Progress = silent) -> Ladder | str:
    """With the audited split among its rungs; or why there is none."""
    analysis, dataset = audit.analysis, audit.analysis.dataset
    if dataset.roots:
        return "The ladder compares splits of one dataset, and this audit compares two datasets."
    audited = partition_of(audit.listed, len(dataset))
    own = partition_of(own_split(dataset).among(dataset.is_decodable), len(dataset)) if has_own_split(dataset) else None
    is_own = own is not None and (own.name_of_image == audited.name_of_image).all()
    try:
        splitter = Splitter(analysis, ladder_settings(audit.existing.settings), progress)
        return climb(splitter, progress, None if is_own else audited)
    except SplitError as error:
        cause = error.notice.statement if isinstance(error, RefusedError) else error
        return f"There is no ladder, as stricter folds cannot be made. {cause}"


def next_steps(audit: Audit, ladder: Ladder | None) -> list[str]:
    steps = []
    if audit.stale:
        steps.append("Bring the split up to date with the dataset (sasp extend), and audit it again.")
    if audit.analysis.dataset.roots:
        step = "Take the images in leaks.csv out of the training set, or leave them out of the benchmark's score."
        return [step if len(audit.leaks) else "Nothing: no image of the benchmark was found in the training set."]
    if len(audit.leaked_rows) or (ladder and ladder.has_illusion):
        steps.append("Do not report this split's score as the model's score on new data.")
        steps.append("Make new folds that keep scenes whole (sasp split), and train again.")
    if len(audit.leaks):
        steps.append("If the split must stay, remove its proven leaks by moving the fewest images (sasp repair).")
    if ladder and ladder["scenes"].lies_above(ladder["domains"]):
        steps.append(
            "If the model will meet new sites or cameras, hold out whole domains (sasp split --whole-domains)."
        )
    return steps or ["Keep this split, and audit it again whenever images are added."]


def not_checked(audit: Audit) -> list[str]:
    analysis, dataset = audit.analysis, audit.analysis.dataset
    gaps = [
        (not analysis.features.options.overlap, "Images that share only a part: pixel matching was switched off."),
        (not analysis.uses_hints, "What names, columns and EXIF tags show: hints were switched off."),
        (not analysis.groups.names, "Whether a patient, site or video lies on both sides: no groups were given."),
        (audit.listed.uncovered, f"{len(audit.listed.uncovered):,} images that the split does not cover."),
        (dataset.unlabelled_splits, f"Splits without labels: {few(dataset.unlabelled_splits)}."),
        (dataset.problems, f"What could not be read: sasp inspect lists the problems ({len(dataset.problems):,})."),
        (True, "Whether a pretrained model has already seen these images, and whether the labels are right."),
        (True, "How like these images the ones in the field are: sasp ladder --field checks that."),
    ]
    return [gap for applies, gap in gaps if applies]
