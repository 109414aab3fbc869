"""Find the leaks in a split of images, and make better folds. Importing this loads neither torch nor Streamlit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sasp_core.api import analyse, audit, compare, duplicates, embed, extend, ladder, repair, score, split, train
    from sasp_core.dataset.reader import read_dataset
    from sasp_core.errors import SaspError
    from sasp_core.export.writer import export_split
    from sasp_core.splits.sklearn import SaspKFold
    from sasp_core.splits.store.opening import read_split
    from sasp_core.training.sampler import CdroSampler

__all__ = [
    "CdroSampler",
    "SaspError",
    "SaspKFold",
    "analyse",
    "audit",
    "compare",
    "duplicates",
    "embed",
    "export_split",
    "extend",
    "ladder",
    "read_dataset",
    "read_split",
    "repair",
    "score",
    "split",
    "train",
]

_MODULE_OF = dict.fromkeys(__all__, "api") | {
    "CdroSampler": "training.sampler",
    "SaspError": "errors",
    "SaspKFold": "splits.sklearn",
    "export_split": "export.writer",
    "read_dataset": "dataset.reader",
    "read_split": "splits.store.opening",
}


def __getattr__(name: str) -> Any:
    """Each name loads its module on first use, so that `sasp --help` waits for none of them."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sasp_core' has no attribute {name!r}")
    return getattr(import_module(f"sasp_core.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    """So that a notebook completes the names before they are loaded."""
    return sorted({*globals(), *__all__})
