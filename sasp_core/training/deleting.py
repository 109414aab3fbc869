"""Deleting a run or a comparison: SASP's own files, and no others."""

from contextlib import suppress

from sasp_core.errors import SaspError
from sasp_core.storage.ledger import Fingerprints, read_record, take_stock
from sasp_core.storage.results import recover
from sasp_core.training.comparison import Comparison
from sasp_core.training.ownership import COMPARISON, RUN
from sasp_core.training.runs import Run


def delete(stored: Run | Comparison) -> list[str]:
    """Returns what stays in its folder: files that SASP did not write, or that were changed since."""
    folder, kind = stored.folder, RUN if isinstance(stored, Run) else COMPARISON
    if isinstance(stored, Run) and stored.arm:
        raise SaspError(f"“{stored.title}” is part of a comparison. Delete the whole comparison.")
    if any(run.status.is_active for run in stored.runs):
        raise SaspError(f"“{stored.title}” is still training. Stop it first.")
    recover(folder, kind)
    stock = take_stock(folder, kind, read_record(folder, kind), Fingerprints())
    # The files that say which others are SASP's go last, so that a deletion that was cut short can be repeated.
    telling = (RUN.record_name, COMPARISON.record_name, RUN.marker, COMPARISON.marker)
    for name in sorted(stock.files, key=lambda name: (name.endswith(telling), name == kind.marker)):
        (folder / name).unlink(missing_ok=True)
    for name in [*sorted(stock.folders, reverse=True), ""]:
        with suppress(OSError):  # it holds somebody else's files
            (folder / name).rmdir()
    return sorted([*stock.changed, *stock.strangers])
