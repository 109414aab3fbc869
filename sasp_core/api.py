"""The public functions. Their keywords are the commands' options, and `sasp_core.settings` checks them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sasp_core.audits.findings import Audit
from sasp_core.audits.first_proof import first_proof
from sasp_core.audits.inquiry import audit_existing
from sasp_core.audits.ladder import Ladder, climb_anew, ladder_settings, with_field
from sasp_core.dataset.model import Dataset
from sasp_core.dataset.reader import read_dataset
from sasp_core.errors import SaspError
from sasp_core.features.extract import extract
from sasp_core.keywords import (
    AnalyseKeywords,
    AuditKeywords,
    CompareKeywords,
    DuplicatesKeywords,
    EmbedKeywords,
    ExtendKeywords,
    LadderKeywords,
    RepairKeywords,
    ScoreKeywords,
    SplitKeywords,
    TrainKeywords,
    with_options,
)
from sasp_core.links.analysis import Analysis
from sasp_core.links.duplicates import Duplicates, find_duplicates
from sasp_core.links.inputs import Source, WithVectors, as_dataset, known_of, prepared
from sasp_core.links.inputs import analyse as analysis_of
from sasp_core.progress import Progress, silent
from sasp_core.schema import switch
from sasp_core.scores.scored import SCORE, Scored
from sasp_core.settings import (
    AuditOptions,
    Settings,
    TrainOptions,
)
from sasp_core.splits.existing import Folds, find_against, find_existing
from sasp_core.splits.make.splitter import Splitter
from sasp_core.splits.revise.extend import extend_split
from sasp_core.splits.revise.repair import repair_existing
from sasp_core.splits.revise.revision import Revision
from sasp_core.splits.store.manifest import SPLIT, Split
from sasp_core.splits.store.opening import open_split, unchanged_split
from sasp_core.storage.results import add_to_result, writing
from sasp_core.training.arms import create_comparison
from sasp_core.training.comparison import Comparison
from sasp_core.training.ownership import COMPARISON
from sasp_core.training.planning import create_run
from sasp_core.training.runs import Run, follow, launch
from sasp_core.training.scoring import Model, runnable_checkpoint, score_model


@with_options
def embed(dataset: Source, *, progress: Progress = silent, **options: Unpack[EmbedKeywords]) -> NDArray[np.float32]:
    """Compute a DINOv2 vector of unit length for each image.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        A vector for each row of a DataFrame or a list of paths, or else for each of `dataset.images`.
        It is NaN if the image cannot be read.

    Examples:
        >>> import sasp_core as sasp
        >>> sasp.embed("survey").shape
        (240, 384)
    """
    source, settings = prepared(dataset, options)
    features = extract(as_dataset(source, settings, progress), settings.but(overlap=False).feature_options, progress)
    rows = features.dataset.row_of_entry
    vectors = features.embeddings[rows]
    vectors[~np.append(features.dataset.is_decodable, False)[rows]] = np.nan
    return vectors


@with_options
def analyse(dataset: Source, *, progress: Progress = silent, **options: Unpack[AnalyseKeywords]) -> Analysis:
    """Do the slow work once: embed the images, and find the links between them.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        What to hand to any function in place of the dataset. It brings these options along.

    Examples:
        >>> import sasp_core as sasp
        >>> analysis = sasp.analyse("survey", group_column="flight_line")
        >>> sasp.audit(analysis).passes
        False
    """
    return analysis_of(*prepared(dataset, options), progress)


@with_options
def split(
    dataset: Source,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Unpack[SplitKeywords],
) -> Split:
    """Make class-balanced folds, so that no proven link and no similarity above τ joins two of them.

    There are five unless `folds` or `ratios` says otherwise. The result's `record.exceptions` lists any exceptions to
    the promise, and its `status` says what the verifier found.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        out: The folder for folds.csv and split.json. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The verified split.

    Examples:
        >>> import sasp_core as sasp
        >>> split = sasp.split("survey", "split", ratios=(70, 20, 10), group_column="flight_line")
        >>> print(split.status, sorted(set(split.folds.values())))
        none_found ['test', 'train', 'val']
    """
    source, settings = prepared(dataset, options)
    read = as_dataset(source, settings, progress)
    with _saving(out, read, overwrite) as save:
        analysis = analysis_of(read, settings, progress, known=known_of(source))
        return save(Splitter(analysis, settings, progress).at(progress=progress))


@contextmanager
def _saving(out: str | Path | None, dataset: Dataset, overwrite: bool) -> Iterator[Callable[[Split], Split]]:
    """Claims `out`, if there is one, before the slow work. Yields the function that puts a split there."""
    if out is None:
        yield lambda made: made
        return
    with writing(out, SPLIT, dataset=dataset.places, overwrite=overwrite) as output:

        def save(made: Split) -> Split:
            output.add(made.files(output.folder))
            return made

        yield save


@with_options
def ladder(
    dataset: Source, *, field: str | Path | None = None, progress: Progress = silent, **options: Unpack[LadderKeywords]
) -> Ladder:
    """Show how a quick test model's score falls as the split gets stricter. It gives a range, and forecasts no mAP.

    The options are those of `split`, but each split in the ladder has its own `method` and strictness.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        field: A folder of images from where the model will run. The ladder then names the split that fits them.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The score under each split, and the conclusion.

    Examples:
        >>> import sasp_core as sasp
        >>> scores = {one.name: one.score for one in sasp.ladder("survey").rungs}
        >>> scores["random"] > min(scores.values())
        True
    """
    source, settings = prepared(dataset, options)
    settings = ladder_settings(settings)
    if field is not None:
        read_dataset(field, format="unlabelled")  # so that a mistake shows before the slow work
    found = climb_anew(analysis_of(source, settings, progress), settings, progress)
    return found if field is None else with_field(found, field, settings, progress)


@with_options
def audit(
    dataset: Source,
    split: Folds | None = None,
    *,
    against: Source | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    tell: Callable[[str], object] | None = None,
    **options: Unpack[AuditKeywords],
) -> Audit:
    """Find the leaks in a split, with the evidence for each.

    A split that SASP made brings its own value for each option that you leave out.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        split: A `Split` or its folder, a CSV of image and fold, the name of a column, or a fold for each row.
            Default: the dataset's own.
        against: Another dataset, in place of a split. It is the training data, and all of `dataset` is held out.
        out: The folder for report.html, audit.json and the tables of leaks. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.
        tell: Called with a sentence about a first proven leak, long before the audit of many new images ends.

    Returns:
        The verdict and its evidence.

    Examples:
        >>> import sasp_core as sasp
        >>> audit = sasp.audit("survey", out="audit")
        >>> print(audit.status, audit.passes)
        leaks False
        >>> audit.verdict[0]
        '49 of 49 held-out images leak into training.'
    """
    (source, settings), checks = prepared(dataset, options), AuditOptions.among(options)
    if against is None:
        found = find_existing(source, split, settings, progress)
    elif split is None:
        found = find_against(source, against, settings, progress)
    else:
        raise SaspError("Give a split, or another dataset to check against, but not both.")

    def audited() -> Audit:
        is_here = found.settings.overlap and not found.settings.ray
        if tell and is_here and (proof := first_proof(found.dataset, found.given.partition, found.verdicts, progress)):
            tell(str(proof))
        return audit_existing(found.analysed(progress), checks, progress)

    if out is None:
        return audited()
    from sasp_core.reports.audit_report import AUDIT, audit_files  # Plotly takes a second to load

    with writing(out, AUDIT, dataset=found.dataset.places, overwrite=overwrite) as output:
        output.add(audit_files(result := audited(), progress))
    return result


@with_options
def duplicates(
    dataset: Source,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Unpack[DuplicatesKeywords],
) -> Duplicates:
    """Find exact and near-exact copies, and say whether their labels agree. It loads no model, and deletes nothing.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        out: The folder for duplicates.csv and report.html. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The sets of copies, and which image of each to keep.

    Examples:
        >>> import sasp_core as sasp
        >>> sasp.duplicates("survey").headline
        'No copies were found among 240 images.'
    """
    read = as_dataset(*prepared(dataset, options), progress)
    if out is None:
        return find_duplicates(read, progress)
    from sasp_core.reports.duplicates_report import DUPLICATES, duplicates_files

    with writing(out, DUPLICATES, dataset=read.places, overwrite=overwrite) as output:
        found = find_duplicates(read, progress)
        output.add(duplicates_files(found))
    return found


@with_options
def repair(
    dataset: Source,
    split: Folds | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    move_test: bool = False,
    allow_uneven: bool | None = None,
    progress: Progress = silent,
    **options: Unpack[RepairKeywords],
) -> Revision:
    """Remove every proven leak from a split by moving as few images as possible.

    A split that SASP made brings its own value for each option that you leave out.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        split: A `Split` or its folder, a CSV of image and fold, the name of a column, or a fold for each row.
            Default: the dataset's own.
        out: The folder for the repaired split. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        move_test: Let images move into and out of the test set. By default those linked to it are dropped.
        allow_uneven: Accept a fold under half its size.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The repaired split, and the images that moved.

    Examples:
        >>> import sasp_core as sasp
        >>> revision = sasp.repair("survey", allow_uneven=True)
        >>> sasp.audit("survey", revision.split, proven_only=True).passes
        True
    """
    source, settings = prepared(dataset, {**options, "allow_uneven": allow_uneven})
    move_test = switch("move_test", move_test)
    found = find_existing(source, split, settings, progress)
    with _saving(out, found.dataset, overwrite) as save:
        revision = repair_existing(found.analysed(progress), move_test=move_test, progress=progress)
        save(revision.split)
    return revision


@with_options
def extend(
    split: Split | str | Path,
    dataset: Source | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    embeddings: ArrayLike | None = None,
    progress: Progress = silent,
    **options: Unpack[ExtendKeywords],
) -> Revision:
    """Place a dataset's new and changed images, by the split's own rules, without moving any old one.

    A new image goes to the fold that it is linked to. One that is linked to two is dropped. The rest go where the
    balance needs them, but never into the test set. Images in the dataset's own test set go there, and what is linked
    to them is dropped. An image that was renamed or saved again keeps its fold.

    Args:
        split: A `Split`, or its folder.
        dataset: The dataset as it is now. Default: where the split says that it is.
        out: The folder for the extended split. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        embeddings: A vector for each row of `dataset`, if the split was made with an array of them.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The extended split, and where the new images went.

    Examples:
        >>> import pandas as pd
        >>> import sasp_core as sasp
        >>> frame = pd.DataFrame({"image": sasp.read_dataset("survey").paths})
        >>> split = sasp.split(frame[:230])
        >>> len(sasp.extend(split, frame).changes)
        10
    """
    device = Settings.among(options).device
    if embeddings is not None and dataset is None:
        raise SaspError("Give the dataset too, whose rows these embeddings belong to.")
    old, changes = open_split(
        split, dataset if dataset is None or embeddings is None else WithVectors(dataset, embeddings)
    )
    with _saving(out, old.dataset, overwrite) as save:
        revision = extend_split(old, changes, device, progress)
        save(revision.split)
    return revision


@with_options
def train(
    split: Split | str | Path,
    out: str | Path,
    *,
    folds: Sequence[str] = (),
    dataset: Source | None = None,
    overwrite: bool = False,
    wait: bool = True,
    progress: Progress = silent,
    **options: Unpack[TrainKeywords],
) -> Run:
    """Train YOLO on a split, with CDRO or ordinary training. Called again, it resumes. It needs Ultralytics.

    With `quick`, the options that you leave out come from that preset.

    Args:
        split: A `Split`, or its folder.
        out: The run's folder. It gets result.json, and a folder with weights.pt for each fold.
        folds: The folds to validate on, with one model for each. Default: all in turn.
        dataset: Where the dataset is now, if it has moved since the split was saved.
        overwrite: Replace an earlier result in `out`.
        wait: Return when training ends. With False, return at once and leave it training in the background.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The run, which reads its state from `out`.

    Examples:
        >>> import sasp_core as sasp
        >>> run = sasp.train(sasp.split("survey"), "run", folds=["fold1"], quick=True, epochs=1, imgsz=32)
        >>> run.status.state, (run.fold_folder("fold1") / "weights.pt").exists()
        ('done', True)
    """
    recipe, wait = TrainOptions.among(options), switch("wait", wait)
    split = split if isinstance(split, Split) else unchanged_split(split, dataset)
    run = create_run(split, out, recipe, folds, overwrite=overwrite, progress=progress)
    launch([run])
    if wait:
        follow([run], progress)
    return run


@with_options
def score(
    dataset: Source,
    split: Folds | None = None,
    *,
    model: Model,
    fold: str | None = None,
    first_class: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Unpack[ScoreKeywords],
) -> Scored:
    """Score a model on held-out images, apart for leaked and clean ones, and find the slices on which it fails.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        split: A `Split` or its folder, a CSV of image and fold, the name of a column, or a fold for each row.
            Default: the dataset's own.
        model: A table or a DataFrame with `image`, and with `prediction`, a column for each class, or `loss`; a COCO
            results file; a folder of YOLO text; or a .pt checkpoint, which alone needs Ultralytics.
        fold: The fold to score. Default: every held-out fold that the predictions cover.
        first_class: The first class's number in a COCO results file.
        out: The folder for report.html, score.json and slices.csv. Without it, nothing is written.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.

    Returns:
        The score with its interval, and the slices.

    Examples:
        >>> import pandas as pd
        >>> import sasp_core as sasp
        >>> losses = pd.DataFrame({"image": sasp.read_dataset("survey").images, "loss": 0.25})
        >>> scored = sasp.score("survey", model=losses)
        >>> scored.score, scored.leaked.images
        (0.25, 49)
    """
    source, settings = prepared(dataset, options)
    runnable_checkpoint(model)  # so that a lack of Ultralytics shows before the slow work
    found = find_existing(source, split, settings, progress)
    with (
        nullcontext()
        if out is None
        else writing(out, SCORE, dataset=found.dataset.places, overwrite=overwrite) as output
    ):
        scored = score_model(found.analysed(progress), model, fold=fold, first_class=first_class, progress=progress)
        progress("Looking for slices", 0, 1)
        if output:
            from sasp_core.reports.score_report import score_files

            output.add(score_files(scored))
    return scored


@with_options
def compare(
    dataset: Source,
    out: str | Path,
    *,
    seeds: int = 3,
    test_groups: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
    tell: Callable[[str], object] = str,
    **options: Unpack[CompareKeywords],
) -> Comparison:
    """Compare ordinary training on a random split, on SASP's split, and CDRO, all on one test set.

    Each of these arms is trained once for each seed, and `equal` adds a fourth. Called again, it resumes. The options
    are those of `split` and of `train`. It needs Ultralytics.

    Args:
        dataset: A path, a DataFrame of paths, a `Dataset` or an `Analysis`.
        out: The folder for the runs, table.csv and report.html.
        seeds: How many seeds. Each varies both the split and the training.
        test_groups: Groups to hold out as the test set.
        overwrite: Replace an earlier result in `out`.
        progress: Called with a stage's name, the steps done and the steps in all.
        tell: Called with each of the runs' warnings, and with whether the groups differ.

    Returns:
        The finished comparison.

    Examples:
        >>> import sasp_core as sasp
        >>> comparison = sasp.compare("survey", "comparison", seeds=1, quick=True, epochs=1, imgsz=32)
        >>> [run.status.state for run in comparison.runs]
        ['done', 'done', 'done']
    """
    (source, settings), recipe = prepared(dataset, options), TrainOptions.among(options)
    from sasp_core.reports.comparison_report import comparison_files

    comparison = create_comparison(
        as_dataset(source, settings, progress),
        settings,
        recipe,
        out,
        seeds=seeds,
        test_groups=test_groups,
        overwrite=overwrite,
        progress=progress,
    )
    launch(comparison.runs)
    follow(comparison.runs, progress, tell)
    add_to_result(comparison.folder, COMPARISON, comparison_files(comparison))
    return comparison
