"""Lists and commands, as messages show them."""

from collections.abc import Iterable


def few(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")
