"""How many processes may load images. They hand their batches over in shared memory, and crash if it is full."""

from sasp_core.machine import usable_cores

WORKERS = 8  # on a GPU, unless the user says otherwise
SHORTAGE = (
    "Images are loaded by {workers} worker processes instead of {wanted}, as only {megabytes:,.0f} MB of shared memory "
    "are free. Training may be slower. In Docker, add --shm-size=8g."
)

_PREFETCHED = 2  # batches a worker
_IN_USE = 2  # the batch that is being trained on, and the one before it


def workers_that_fit(wanted: int, room: float, batch: int, side: int, task: str) -> int:
    """For a loader that may take `room` bytes. A classifier's images travel as floats, and a detector's as bytes."""
    size = batch * 3 * side**2 * (4 if task == "classify" else 1)
    counts = range(min(wanted, usable_cores()) + 1)
    return max((count for count in counts if (count * _PREFETCHED + _IN_USE) * size <= room), default=0)
