"""All that users can be told, each with a code, its words, and how much it weighs."""

from enum import Enum, auto


class Level(Enum):
    NOTE = auto()
    GAP = auto()  # something that was not checked
    WARNING = auto()
    INCOMPLETE = auto()
    LIKELY = auto()
    LEAK = auto()


class Code(Enum):
    """Each with the facts that it states, as a format for the notice's data. Splits store these names."""

    @property
    def level(self) -> Level:
        return _LEVEL_OF.get(self, Level.NOTE)

    # Folds that cannot be made
    ONE_GROUP = (
        "There is one independent scene: all {images:,} images are held together by one group, and 1 cluster cannot "
        "fill {folds} folds."
    )
    ONE_SCENE = (
        "There is one independent scene: all {images:,} images are held together by links, too closely "
        "for a cut to part them, and 1 cluster cannot fill {folds} folds."
    )
    GROUPS_LINKED = (
        "Links between the groups hold all {images:,} images together, and no cut that keeps each group whole can "
        "part them. 1 cluster cannot fill {folds} folds."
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
    TEST_TOO_COSTLY = (
        "{linked:,} or more of your {others:,} training images are linked to the test set of {test:,}, so keeping it "
        "would drop over half of them."
    )
    PINS_PART_A_LINK = (
        "The rules put images that have a proven link in different folds: {images:few10}. Pin them to one fold, or "
        "remove a pin."
    )
    PINS_IN_ONE_BLOCK = (
        "Links hold these pinned images in one cluster, and no cut that balances the folds runs between them: "
        "{images:few10}. Pin them to one fold, or remove a pin."
    )
    PINNED_OUT_OF_TEST = "Images of the test set are pinned to other folds: {images:few10}. Remove those pins."
    PINNED_COPIES = "Only one of each set of copies may stay, and the rules keep several: {images:few10}. Remove a pin."
    PINS_LEAVE_EMPTY = "The pinned images and what is linked to them leave nothing for {fold}. Pin fewer."
    NEW_WITHOUT_VALUE = (
        "New images have no value in a column that names the test set, so they may belong to it: {images:few10}. "
        "Give them one."
    )
    ONLY_TEST_IMAGES = "No image is left outside the test set."

    # Where a split falls short
    LOPSIDED = "The folds are lopsided, from {smallest:,} to {largest:,} images: the largest cluster holds {cluster:,}."
    DOMAINS_UNEVEN = (
        "Domains differ in size, so the folds that keep them whole hold {smallest:,} to {largest:,} images."
    )
    CLASSES_MISSING = "Some folds cannot score some classes: {folds_of_class:gaps}."
    ONE_SCENE_CUT = (
        "There is one independent scene: every image is linked to the others. Its blocks share no link, but scores "
        "will hold for this scene only."
    )
    PINS_PART_SIMILAR = (
        "Pins keep similar images apart, so τ does not apply to {images:count} of them, and scores may be too high: "
        "{images:few5}."
    )
    COPIES_DISAGREE = (
        "{count:,} set{count:s} of copies {count:have} conflicting labels. The first of each is the one that stays, so "
        "check it: {sets:few5}."
    )
    EARLIER_WARNING = "{warning}"  # as a split before version 3 stored it

    # What the verifier finds
    LINKS_CROSS = (
        "{count:,} image{count:s} in held-out folds {count:have} a proven link to another fold: {kinds:counts}."
    )
    GROUPS_DIVIDED = "The folds divide {count:,} group{count:s}, so scores say less about new groups: {groups:few10}."
    TEST_NOT_KEPT = "{images:count} images that belong to the test set are in other folds: {images:few10}."
    PINS_BROKEN = "{images:count} images are not in the folds that they are pinned to: {images:few10}."
    TEST_RULE_LAPSED = (
        "No image has {rules:few3} any more, so new images of the test set cannot be told. {images:count} old ones "
        "have other values now: {images:few3}. Restore the value, or make a new split."
    )
    NOT_DROPPED = "{images:count} images have a fold, although the split's rules drop them: {images:few10}."
    COLUMN_UNEVEN = (
        "{column} could not be balanced without dividing what belongs together: {share:.0%} of {fold} would have to "
        "be exchanged."
    )
    TEST_USED = (
        "{images:count} of the dataset's own test images are trained or validated on, so its test set can no longer "
        "judge the model: {images:few3}."
    )
    TAU_BROKEN = (
        "This split promises no similarity above τ = {tau:g} between folds, and {images:count} images break that: "
        "{images:few5}."
    )
    MANY_LIKELY = "{count:,} of {held_out:,} held-out images probably belong with training images: {kinds:counts}."
    HINTS_PARTED = "{count:,} images that probably belong together lie in different folds: {kinds:few5}."
    SEQUENCE_PARTED = (
        "The file names show frames in sequence, and {share:.0%} of the images ({count:,}) have a frame at most {gap} "
        "away in another fold. Pixels cannot prove every such link."
    )
    SCENES_DIVIDED = (
        "Scenes that look alike form families. To fill the folds, {count:,} of the {scenes:,} {count:are} spread "
        "over several, with {images:,} images. So the folds say little about images with a new look."
    )
    SCENES_TOO_LARGE = (
        "Scenes that look alike form {scenes:,} families, and {count:,} of those {count:are} spread over several "
        "folds, with {images:,} images. The largest has {largest:,}, and a fold about {fold:,}. Similar views lie on "
        "both sides, so scores may be too high. Fewer folds would keep more whole."
    )
    VIDEOS_CUT = (
        "Whole videos are too few to fill the folds, so {count:,} {count:are} cut in time: {videos:few5}. Scores will "
        "say little about new videos."
    )
    MANY_UNCHECKED = "{count:,} of {images:,} images could not be checked."
    GROUPS_UNMATCHED = "The table of groups does not fit the dataset, and {count:,} images have no group. {cause}"
    NO_EVIDENCE = "This split could not be checked again. {cause}"
    FOLDS_EDITED = "folds.csv was edited after the split was made: {edits:few10}."

    # What the verifier could not check
    NO_IDS = (
        "No patient, site or video ids are known, so one may still lie on both sides. From looks alone SASP misses "
        "some, and most among X-rays, eyes or cells."
    )
    ONLY_FILES = (
        "Nothing says which videos or volumes show one person or site, so it could not be checked whether one lies on "
        "both sides in different files."
    )
    TOO_FEW_FOR_RELATIVES = "Under {fewest} images are too few to tell which of them show one subject."
    RELATIVES_BY_OWN = "Other views of one subject were sought only as far as your vectors show them."
    HINTS_OFF = "Hints are switched off, so what names, columns and EXIF tags show was not checked."
    UNREAD = "{images:count} images were not checked, as they are missing, unreadable or in no fold: {images:few3}."
    NO_VALUE = "{images:count} images have no {column}, and are taken to lie outside the test set: {images:few3}."
    TAU_UNCHECKED = "The search was approximate, so the promise about τ was not checked exactly. An audit checks it."

    # What names, columns, EXIF and pixels showed
    SAMPLED = "The images are {taken:few3}."
    HINTS_FOUND = "Found and used as links: {found:few9}."
    SHARED_BACKDROP = (
        "{count:,} of {images:,} images share a backdrop with others, as under a fixed camera or on one template. That "
        "is no proof of a leak, but scores may not carry over to another backdrop."
    )
    TILES_NOT_SOUGHT = (
        "{images:count} small images may be tiles of larger ones, and were not looked for in {large:,} of those, which "
        "would take too long. Leave them out of the split to be sure: {images:few5}."
    )

    # How a split was made
    TEST_KEPT = (
        "The test set of {test:,} images is kept, so τ does not apply to it; {linked:,} images that are linked to it "
        "are dropped."
    )
    TEST_SIZE_IGNORED = "The test share that was asked for does not apply: it follows the test set that is given."
    HINTS_GIVE_WAY = "What probably belongs together is too large to fill {folds} folds, so some of it is divided."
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
        "The search is approximate ({index}). It finds {recall:.2%} of {recall_pairs:,} sampled pairs above τ."
    )
    APPROXIMATE_UNMEASURED = (
        "The search is approximate ({index}). No sampled pair lies above τ, so its recall is unknown."
    )
    EARLIER_NOTE = "{note}"
    RESAVED = "{count:,} images were saved again and keep their folds. τ no longer applies to them."
    MENDED = "Repaired from an earlier split: {count:,} images moved or dropped."
    EXTENDED = "Extended from an earlier split. Images: {changes}."
    BRIDGES_DROPPED = "{images:count} new images are dropped, as they link two folds or the test set: {images:few20}."

    # What did not match
    STRAY_ROWS = "{count:,} row{count:s} of {table} {count:match} no image: {rows:few3}."
    NO_GROUP = "{images:count} of {total:,} images are in no group: {images:few5}."
    NO_FOLD = "{images:count} images are in no fold of {table}: {images:few5}."
    DATASET_CHANGED = "The dataset has changed since the split. Images: {changes}."

    # What an audit counted
    TWO_DATASETS = (
        "The first dataset is called test here, and the other train. Frame numbers and columns, but for DICOM's "
        "patient, do not link one to the other, as two datasets may share them by chance."
    )
    OVERLAP_OFF = "Pixel overlap is switched off, so images that share only a part are not found."
    VERDICTS_APPLIED = (
        "Verdicts were applied: {same:,} “same” and {different:,} “different”. Pairs judged different that lie in "
        "two folds, and so are not counted as leaks: {parted:,}."
    )
    VERDICTS_LAPSED = "Verdicts that this split carries but that no longer stand, and are not applied: {count:,}."

    # The ladder
    LADDER_SAMPLED = (
        "Each kind of split is scored on a sample of {count:,} held-out images, against all of its training data."
    )
    LADDER_RESPLIT = "Most training images are linked to the dataset's test set, so these splits draw on it too."
    RUNGS_HOLD_OUT_CLASSES = "These are left out, as they would hold out whole classes: {names:few9}."
    RUNGS_LEFT_OUT = "These are not scored, as there is room for only the finest few: {names:few9}."

    # Exports and training
    NO_VALIDATION = "This split has no validation images, which Ultralytics needs."
    IMAGES_LINKED = "Images are links to the originals."
    IMAGES_CONVERTED = "{count:,} images were written anew, upright and in a form that trainers read."
    DEPTH_LOST = "{count:,} images have more than 8 bits. In all of them, {low:g} became black and {high:g} white."
    TURNS_KEPT = "{count:,} images are turned by XMP or a TIFF tag, which OpenCV misreads. Another format turns them."
    SHAPES_DAMAGED = "{count:,} polygons, masks or poses are damaged, so only their boxes are written."
    LABELS_REWRITTEN = "{count:,} label files were written anew, since Ultralytics would refuse or misread them."
    IDS_RENUMBERED = "{count:,} entries have new ids, as they had none, or another in their part has theirs."
    SHAPES_LOST = "This format cannot hold these, so they are left out: {lost:few9}."
    COPIES_LEFT_OUT = (
        "{count:,} further copies of held-out images are left out of val and test; export.json lists them."
    )
    BANDS_LOST = "{count:,} images have further bands, which YOLO cannot read. An export in another format keeps them."
    DIFFICULT_LISTED = "YOLO cannot mark the {count:,} difficult boxes, so export.json lists them."
    FILES_IN_PART = "{count:,} files are left out, as some of their frames or slices are dropped."
    FILES_KEPT = "SASP did not write these, so they are still there: {names:few5}."
    NO_SECOND_PHASE = (
        "There is no second phase in which hard groups could be sampled more often, so CDRO equals ordinary training "
        "here. Train for more epochs, in at least two phases."
    )
    GROUPS_DIFFER = (
        "The groups differ by more than noise, so CDRO samples the hard ones more often. Their difficulties run from "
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


_CODES = {
    Level.LEAK: (
        Code.LINKS_CROSS,
        Code.GROUPS_DIVIDED,
        Code.TEST_NOT_KEPT,
        Code.TAU_BROKEN,
        Code.PINS_BROKEN,
        Code.NOT_DROPPED,
    ),
    Level.LIKELY: (Code.MANY_LIKELY,),
    Level.INCOMPLETE: (
        Code.DATASET_CHANGED,
        Code.FOLDS_EDITED,
        Code.NO_FOLD,
        Code.MANY_UNCHECKED,
        Code.GROUPS_UNMATCHED,
        Code.NO_EVIDENCE,
        Code.TEST_RULE_LAPSED,
    ),
    Level.WARNING: (
        Code.LOPSIDED,
        Code.DOMAINS_UNEVEN,
        Code.CLASSES_MISSING,
        Code.ONE_SCENE_CUT,
        Code.SEQUENCE_PARTED,
        Code.HINTS_PARTED,
        Code.SCENES_TOO_LARGE,
        Code.VIDEOS_CUT,
        Code.TEST_USED,
        Code.PINS_PART_SIMILAR,
        Code.COPIES_DISAGREE,
        Code.COLUMN_UNEVEN,
        Code.EARLIER_WARNING,
    ),
    Level.GAP: (
        Code.NO_IDS,
        Code.ONLY_FILES,
        Code.TOO_FEW_FOR_RELATIVES,
        Code.RELATIVES_BY_OWN,
        Code.NO_GROUP,
        Code.NO_VALUE,
        Code.OVERLAP_OFF,
        Code.HINTS_OFF,
        Code.UNREAD,
        Code.TILES_NOT_SOUGHT,
        Code.TAU_UNCHECKED,
    ),
}
_LEVEL_OF = {code: level for level, codes in _CODES.items() for code in codes}
