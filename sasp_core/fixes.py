"""What a user can do about an error or a notice. Each interface has its own words; these are the terminal's."""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto


class Fix(StrEnum):
    # About folds
    ADD_IMAGES = auto()
    FEWER_FOLDS = auto()
    CUT_FRAMES = auto()
    CUT_GRAPH = auto()
    ALLOW_UNEVEN = auto()
    RAISE_TAU = auto()
    USE_HINTS = auto()
    NO_HINTS = auto()
    IGNORE_COLUMNS = auto()
    RESPLIT = auto()

    # About a split that exists
    REPAIR = auto()
    UNDO_EDIT = auto()
    MOVE_TEST = auto()
    EXTEND = auto()
    LIST_THEM = auto()
    NAME_SPLIT = auto()
    NEW_SPLIT = auto()
    NAME_DATASET = auto()

    # About reading
    NAME_FORMAT = auto()
    NAME_IMAGES = auto()
    NAME_LABELS = auto()
    NAME_IMAGE_COLUMN = auto()
    NAME_START = auto()
    NAME_CLASS_COLUMN = auto()
    NAME_CLASS_LEVEL = auto()
    IGNORE_LABELS = auto()
    READ_AS_MASKS = auto()
    NO_MASKS = auto()
    READ_CONTAINERS = auto()
    GIVE_GROUPS = auto()

    # About models and results
    NAME_EMBEDDER = auto()
    OWN_EMBEDDINGS = auto()
    USE_CPU = auto()
    NAME_FOLD = auto()
    FIRST_CLASS = auto()
    REWEIGHT = auto()
    COPY_IMAGES = auto()
    OVERWRITE = auto()
    CHECK_FIELD = auto()


IN_TERMINAL = {
    Fix.ADD_IMAGES: "add other scenes",
    Fix.FEWER_FOLDS: "use fewer folds",
    Fix.CUT_FRAMES: "cut into blocks by frame number (--cut frames)",
    Fix.CUT_GRAPH: "cut where the links are thinnest (--cut graph)",
    Fix.ALLOW_UNEVEN: "accept uneven folds (--allow-uneven)",
    Fix.RAISE_TAU: "raise τ",
    Fix.USE_HINTS: "leave out --no-hints to keep neighbouring frames together",
    Fix.NO_HINTS: "to turn this off: --no-hints",
    Fix.IGNORE_COLUMNS: "stop using the column {columns:few3} as groups (--no-hints)",
    Fix.RESPLIT: "use --resplit to ignore the existing split",
    Fix.REPAIR: "run sasp repair on this split",
    Fix.UNDO_EDIT: "undo the edit",
    Fix.MOVE_TEST: "let test images move too (--move-test)",
    Fix.EXTEND: "bring it up to date with sasp extend",
    Fix.LIST_THEM: "give each a fold there, or the fold 'dropped'",
    Fix.NAME_SPLIT: "name a split with --split",
    Fix.NEW_SPLIT: "make a new split with sasp split",
    Fix.NAME_DATASET: "say where it is now with --dataset",
    Fix.NAME_FORMAT: "name the format with --format",
    Fix.NAME_IMAGES: "name the folder of images with --images",
    Fix.NAME_LABELS: "name the labels or the split's file with --labels",
    Fix.NAME_IMAGE_COLUMN: "name the column of paths with --image-column (image_column= in Python)",
    Fix.NAME_START: "name the folder that they start in with --images (images= in Python)",
    Fix.NAME_CLASS_COLUMN: "name the column with --class-column",
    Fix.NAME_CLASS_LEVEL: "name the level of the class folders with --class-level",
    Fix.IGNORE_LABELS: "ignore the labels with --format unlabelled",
    Fix.READ_AS_MASKS: "read it as one with --format masks --labels FOLDER",
    Fix.NO_MASKS: "read masks as pictures with --no-masks",
    Fix.READ_CONTAINERS: "read them too with --containers all",
    Fix.GIVE_GROUPS: "give groups with --groups, --group-column or --group-pattern",
    Fix.NAME_EMBEDDER: "name a folder that holds the model with --embedder",
    Fix.OWN_EMBEDDINGS: "pass other models' vectors with --embeddings",
    Fix.USE_CPU: "use --device cpu",
    Fix.NAME_FOLD: "name one fold with --fold",
    Fix.FIRST_CLASS: "say which with --first-class",
    Fix.REWEIGHT: "sample by something else (--reweight), or train without CDRO (--eta 0)",
    Fix.COPY_IMAGES: "export with --copy to move the result to another machine",
    Fix.CHECK_FIELD: "give a folder of such images to `sasp ladder --field`",
    Fix.OVERWRITE: "choose another folder, or pass --overwrite",
}


def advice(fixes: Iterable[Fix], words: Mapping[Fix, str] = IN_TERMINAL) -> str:
    """One sentence that offers each fix in turn, with a space before it; or nothing."""
    options = ", or ".join(words[fix] for fix in fixes)
    return f" {options[0].upper()}{options[1:]}." if options else ""
