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
    """One unit-length DINOv2 vector for each row of a list, or else each of `dataset.images`; NaN if unreadable."""
    source, settings = prepared(dataset, options)
    features = extract(as_dataset(source, settings, progress), settings.but(overlap=False).feature_options, progress)
    rows = features.dataset.row_of_entry
    vectors = features.embeddings[rows]
    vectors[~np.append(features.dataset.is_decodable, False)[rows]] = np.nan
    return vectors


@with_options
def analyse(dataset: Source, *, progress: Progress = silent, **options: Unpack[AnalyseKeywords]) -> Analysis:
    """The slow work, done once: vectors, proofs and relatives. Hand it to any function in place of the dataset."""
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
    """Folds in which no two images of different folds have a proven link, or a cosine above τ.

    There are five unless `folds` or `ratios` says otherwise. `record.exceptions` lists the exceptions to the promise.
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
    """A stand-in model's score under ever stricter splits. It shows a range, and forecasts no mAP.

    The options are those of `split`, but every rung has its own `method` and strictness. With `field`, a folder of
    images from where the model will run, it also names the rung that fits them.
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
    """Find the leaks in the dataset's own split, or in `split`.

    That is one of ours, a table of image and fold, the name of a column, or a fold for each row.
    With `against`, all of the dataset is held out, and that other one is the training data. For an option that is
    None, a split of ours brings its own. With `out`, the audit's files are written there.
    With `proven_only`, likely links do not count against `Audit.passes`.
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
    """The sets of exact and near-exact copies, which one of each stays, and whether their labels agree.

    It loads no model, and changes nothing in the dataset. With `out`, duplicates.csv and report.html are written there.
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
    """Remove every proven leak from a split by moving as few images as possible. Only `out` saves the result.

    For an option that is None, a split of ours brings its own.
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
    to them is dropped. An image that was renamed or saved again keeps its fold. Only `out` saves the result.

    A split that was made with an array of `embeddings` needs the grown dataset's.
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
    """Train the named folds, or all. Called again, it resumes.

    An option that is None has its default, or with `quick` that preset's value.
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

    `model` is a CSV or a DataFrame with `image`, and with `prediction`, a column for each class, or `loss`. For boxes
    it is a checkpoint, a COCO results file or a folder of YOLO text. `split` is as in `audit`. Without `fold`, every
    held-out fold that the predictions cover is scored.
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
    """Train three arms a seed, or four with `equal`, and write table.csv and report.html. Called again, it resumes.

    The options are those of `split` and of `train`. `tell` gets the runs' warnings, and whether the groups differ.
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
