"""Leak-free folds for image datasets. Importing this package loads neither torch nor Streamlit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sasp_core.audits.inquiry import audit
    from sasp_core.dataset.reader import read_dataset
    from sasp_core.errors import SaspError
    from sasp_core.export.writer import export_split
    from sasp_core.links.analysis import embed
    from sasp_core.splits.extend import extend
    from sasp_core.splits.kfold import SaspKFold
    from sasp_core.splits.manifest import read_split
    from sasp_core.splits.repair import repair
    from sasp_core.splits.splitter import split
    from sasp_core.training.comparison import compare
    from sasp_core.training.planning import train

__all__ = [
    "SaspError",
    "SaspKFold",
    "audit",
    "compare",
    "embed",
    "export_split",
    "extend",
    "read_dataset",
    "read_split",
    "repair",
    "split",
    "train",
]

_MODULE_OF = {
    "SaspError": "errors",
    "SaspKFold": "splits.kfold",
    "audit": "audits.inquiry",
    "compare": "training.comparison",
    "embed": "links.analysis",
    "export_split": "export.writer",
    "extend": "splits.extend",
    "read_dataset": "dataset.reader",
    "read_split": "splits.manifest",
    "repair": "splits.repair",
    "split": "splits.splitter",
    "train": "training.planning",
}


def __getattr__(name: str) -> Any:
    """Each name loads its module on first use, so that `sasp --help` waits for none of them."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sasp_core' has no attribute {name!r}")
    return getattr(import_module(f"sasp_core.{_MODULE_OF[name]}"), name)
