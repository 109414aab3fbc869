"""Which of other people's files in an export's folder a trainer would take for data."""

from sasp_core.dataset.kinds import IMAGE_SUFFIXES, Kind, kind_of, suffix_of
from sasp_core.storage.ledger import Record, ResultKind


class _ExportKind(ResultKind):
    def would_spoil(self, stranger: str, is_folder: bool, new: Record) -> bool:
        """An image among the new folds would be trained or scored on, and could leak."""
        *above, name = stranger.split("/")
        is_image = suffix_of(name) in IMAGE_SUFFIXES or kind_of(name) in (Kind.VIDEO, Kind.VOLUME, Kind.DICOM)
        if name.startswith(".") or not (is_folder or is_image):
            return False
        return any(part in _PARTS and "/".join(above[: at + 1]) in new for at, part in enumerate(above))


_PARTS = ("train", "val", "test")
EXPORT = _ExportKind("export", "export.json", signs=("source_of_file",))
