"""The names of a dataset's classes, and which spellings are one class."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from sasp_core.dataset.files.text import plain
from sasp_core.errors import DatasetError

MAX_CLASSES = 50_000


def usual_spellings(uses: Mapping[str, int], same: Callable[[str], str]) -> dict[str, str]:
    """Each name → the spelling that stands for all that are the `same`: a plain one, and then the commonest."""
    usual: dict[str, str] = {}
    for name, _ in sorted(Counter(uses).most_common(), key=lambda item: plain(item[0]) != item[0]):
        usual.setdefault(same(name), name)
    return {name: usual[same(name)] for name in uses}


class ClassList:
    def __init__(self) -> None:
        self.names: list[str] = []
        self._id_of_name: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.names)

    def id_of(self, name: str) -> int:
        """The class is added if no name looks like this one."""
        if plain(name) not in self._id_of_name:
            self.add([name])
        return self._id_of_name[plain(name)]

    def add(self, names: Iterable[str]) -> None:
        """Append classes. A name that is taken gets its id added, so that no two classes share one."""
        for name in names:
            if len(self) == MAX_CLASSES:
                raise DatasetError(f"The labels name more than {MAX_CLASSES:,} classes, the limit.")
            unique = f"{name} ({len(self)})" if plain(name) in self._id_of_name else name
            self._id_of_name[plain(unique)] = len(self)
            self.names.append(unique)
