"""What users must be told. Code branches on a notice's code and remedies; its words are for people alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from string import Formatter
from typing import Any

from sasp_core.errors import SplitError
from sasp_core.fixes import IN_TERMINAL, Fix, advice
from sasp_core.words import few


class Code(Enum):
    """Each with the facts that it states, as a format for the notice's data."""

    # Folds that cannot be made
    ONE_GROUP = (
        "There is one independent scene: all {images:,} images are held together by one group, and 1 cluster cannot "
        "fill {folds} folds."
    )
    ONE_SCENE = (
        "There is one independent scene: all {images:,} images are held together by links, too closely "
        "for a cut to part them, and 1 cluster cannot fill {folds} folds."
    )
    TOO_FEW_IMAGES = "{count} images cannot fill {folds} folds."
    TOO_FEW_GROUPS = "{count} groups cannot fill {folds} folds."
    TOO_FEW_CLUSTERS = "{count} clusters cannot fill {folds} folds."
    CLUSTER_TOO_LARGE = (
        "Proven links hold {largest:,} of {images:,} images in one cluster, which leaves {fold} at {fill:.0%} of its "
        "size."
    )
    TAU_TOO_LOW = (
        "At τ = {tau:g}, similarity chains the images together: {count} cluster{count:s} cannot fill {folds} folds."
    )
    ONLY_TEST_IMAGES = "No image is left outside the test set."

    # Where a split falls short
    LOPSIDED = "The folds are lopsided, from {smallest:,} to {largest:,} images: the largest cluster holds {cluster:,}."
    DOMAINS_UNEVEN = (
        "Domains differ in size, so the folds that keep them whole hold {smallest:,} to {largest:,} images."
    )
    SEQUENCE_PARTED = (
        "The file names show frames in sequence, and {share:.0%} of the images ({count:,}) have a frame at most {gap} "
        "away in another fold. Pixels cannot prove every such link."
    )
    CLASSES_MISSING = "Some folds cannot score some classes: {folds_of_class:gaps}."
    TEST_REPLACED = (
        "The dataset's test set of {test:,} is beyond saving: at least {linked:,} of the {others:,} other images are "
        "linked to it. A new test set of {new:,} images is held out instead."
    )
    TEST_NOT_REPLACED = (
        "The dataset's test set of {test:,} is beyond saving: at least {linked:,} of the {others:,} other images are "
        "linked to it. There are too few independent clusters for a new one, so this split has no test set."
    )
    ONE_SCENE_CUT = (
        "There is one independent scene: every image is linked to the others. Its blocks share no link, but scores "
        "will hold for this scene only."
    )
    GROUPS_DIVIDED = (
        "The cut divides {count:,} group{count:s}, so scores say less about new groups. Fewer or uneven folds may keep "
        "groups whole."
    )
    HINTS_PARTED = "The folds part {count:,} images that probably belong together: {kinds:few5}."
    CUT_STILL_LINKED = (
        "The cut cannot separate the folds: {count:,} images keep a proven link to another block, and an audit will "
        "find them. Scores will hold for this scene only."
    )
    OLD_LEAKS = "{count:,} proven links join images of different folds."

    # What names, columns, EXIF and pixels showed
    HINTS_FOUND = "Found and used as links: {found:few9}."
    SHARED_BACKDROP = (
        "{count:,} of {images:,} images share a backdrop with others, as under a fixed camera or on one template. That "
        "is no proof of a leak, but scores may not carry over to another backdrop."
    )
    TILES_NOT_SOUGHT = (
        "Some images are small enough to be tiles of others. They were not looked for in {count:,} of the large ones, "
        "as that would take too long. An audit of fewer large images at a time would look."
    )

    # How a split was made
    TEST_KEPT = (
        "The test set of {test:,} images is kept, so τ does not apply to it; {linked:,} images that are linked to it "
        "are dropped."
    )
    TEST_SIZE_IGNORED = "The test share that was asked for does not apply: it follows the dataset's own test set."
    NOTHING_CUT = "No cluster had to be cut."
    CUT_BY_FRAMES = (
        "{images:,} linked images are cut by frame number into {blocks} blocks, between which τ does not apply; "
        "{dropped:,} images at the seams are dropped ({share:.1%})."
    )
    CUT_BY_LINKS = (
        "{images:,} linked images are cut where their links are thinnest into {blocks} blocks, between which τ does "
        "not apply; {dropped:,} images at the seams are dropped ({share:.1%})."
    )
    APPROXIMATE = (
        "The search is approximate ({index}). It finds {recall:.2%} of {recall_pairs:,} sampled pairs above τ. An "
        "audit of this split checks it exactly."
    )
    APPROXIMATE_UNMEASURED = (
        "The search is approximate ({index}). No sampled pair lies above τ, so its recall is unknown. An audit of "
        "this split checks it exactly."
    )
    MENDED = "Mended from an earlier split: {count:,} images moved or dropped."
    EXTENDED = "Extended from an earlier split. Images: {changes}."
    BRIDGES_DROPPED = "{images:count} new images are dropped, as they link two folds or the test set: {images:few20}."

    # What did not match
    STRAY_ROWS = "{count:,} rows of {table} match no image: {rows:few3}."
    NO_GROUP = "{images:count} of {total:,} images are in no group: {images:few5}."
    NO_FOLD = "{images:count} images are in no fold of {table}: {images:few5}."
    UNLABELLED_SPLIT = "The split {name!r} has no labels, so nothing is scored on it, and it is not audited."
    DATASET_CHANGED = "The dataset has changed since the split. Images: {changes}."

    # What an audit counted
    GROUPS_WERE_CUT = "This split was cut: its blocks replace the groups, so sharing a group is not counted as a leak."
    TWO_DATASETS = (
        "The first dataset is called test here, and the other train. Frame numbers and columns do not link one to the "
        "other, as two datasets may share them by chance."
    )
    OVERLAP_OFF = "Pixel overlap is switched off, so images that share only a part are not found."
    VERDICTS_APPLIED = (
        "Verdicts were applied: {same:,} “same” and {different:,} “different”. Pairs judged different that lie in "
        "two folds, and so are not counted as leaks: {parted:,}."
    )
    VERDICTS_LAPSED = "Verdicts that this split carries but that no longer stand, and are not applied: {count:,}."
    EXACT_CHECK = (
        "Exact check of the approximate search: {count:,} images have a cosine above τ = {tau:g} to another fold."
    )

    # The ladder
    LADDER_SAMPLED = "Each rung is scored on a sample of {count:,} held-out images, against all of its training data."
    RUNGS_LEFT_OUT = "These have no rung, as there is room for only the finest few: {names:few9}."

    # Exports and training
    NO_VALIDATION = "This split has no validation images, which Ultralytics needs."
    IMAGES_LINKED = "Images are links to the originals."
    IMAGES_CONVERTED = "{count:,} images were written as upright 8-bit RGB, as trainers need them."
    SHAPES_LOST = "Polygons, rotated boxes and keypoints are kept only in a {format} export."
    COPIES_LEFT_OUT = (
        "{count:,} further copies of held-out images are left out of val and test; export.json lists them."
    )
    BANDS_LOST = "{count:,} images have further bands, which YOLO cannot read. An export in another format keeps them."
    DIFFICULT_LISTED = "YOLO cannot mark the {count:,} difficult boxes, so export.json lists them."
    FILES_KEPT = "SASP did not write these, so they are still there: {names:few5}."
    NO_SECOND_PHASE = "There is no second phase in which new weights could apply, so CDRO equals plain training here."
    GROUPS_DIFFER = (
        "The groups differ by more than noise, so CDRO has something to act on. Their difficulties run from "
        "{low:.0%} to {high:.0%}: {group} has {own:.0%}, against a mean of {mean:.0%}."
    )
    GROUPS_ALIKE = (
        "The groups' difficulties run from {low:.0%} to {high:.0%}, which noise can explain. "
        "Unless they drift apart, CDRO will change nothing here."
    )
    GROUPS_ALIKE_PAPER = (
        "The groups' difficulties run from {low:.0%} to {high:.0%}, which noise can explain. "
        "CDRO has nothing to gain here, and a fixed η follows that noise."
    )
    GROUPS_UNLEARNT = "The model has learnt too little to tell whether the groups differ. CDRO waits for that."


_WARNINGS = frozenset(
    [
        Code.LOPSIDED,
        Code.DOMAINS_UNEVEN,
        Code.SEQUENCE_PARTED,
        Code.CLASSES_MISSING,
        Code.TEST_REPLACED,
        Code.TEST_NOT_REPLACED,
        Code.ONE_SCENE_CUT,
        Code.GROUPS_DIVIDED,
        Code.HINTS_PARTED,
        Code.CUT_STILL_LINKED,
        Code.OLD_LEAKS,
        Code.DATASET_CHANGED,
        Code.NO_FOLD,
    ]
)


@dataclass(frozen=True)
class Remedy:
    fix: Fix
    settings: Mapping[str, object] = field(default_factory=dict)  # the changes that apply it, if any can


@dataclass(frozen=True)
class Notice:
    code: Code
    data: Mapping[str, Any] = field(default_factory=dict)
    remedies: tuple[Remedy, ...] = ()

    @property
    def is_warning(self) -> bool:
        return self.code in _WARNINGS

    @property
    def statement(self) -> str:
        """The facts alone. A page offers the remedies in its own way."""
        return _Formatter().vformat(self.code.value, (), self.data)

    def worded(self, words: Mapping[Fix, str]) -> str:
        """The facts, then those of the remedies for which an interface has words."""
        fixes = (remedy.fix for remedy in self.remedies if remedy.fix in words)
        return self.statement + _Formatter().vformat(advice(fixes, words), (), self.data)

    def __str__(self) -> str:
        """For a terminal and for files: the facts, then the remedies as options."""
        return self.worded(IN_TERMINAL)


class RefusedError(SplitError):
    """The folds cannot be made, and the notice says what would let them be."""

    def __init__(self, notice: Notice) -> None:
        super().__init__(notice.statement)
        self.notice, self.args = notice, (notice,)

    def worded(self, words: Mapping[Fix, str]) -> str:
        return self.notice.worded(words)


def texts(notices: Iterable[Notice]) -> list[str]:
    return [str(notice) for notice in notices]


class _Formatter(Formatter):
    """Adds `count` and `fewN` for lists, `s` for a plural, and `gaps` for the folds that lack each class."""

    def format_field(self, value: Any, spec: str) -> str:
        if spec == "count":
            return f"{len(value):,}"
        if spec.startswith("few"):
            return few(value, int(spec.removeprefix("few")))
        if spec == "s":
            return "" if value == 1 else "s"
        if spec == "gaps":
            gaps = [f"{name} is missing from {', '.join(folds)}" for name, folds in list(value.items())[:8]]
            more = [f"and {len(value) - len(gaps):,} more classes"] if len(value) > len(gaps) else []
            return "; ".join(gaps + more)
        return format(value, spec)
