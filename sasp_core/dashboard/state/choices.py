"""What the user has chosen, as one small state machine. Only its methods change the current split.

The state is a mapping of texts, so that it is the page's address too. Settings under their own names are in force.
Those after `draft_` are edits on Tune, which change nothing until they are adopted.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from sasp_core.settings import Settings

RULES = ("test_where", "pin", "balance", "dedupe")
OF_TUNE = (
    *("folds", "ratios", "test", "tau", "method", "cut", "resplit", "links_only", "whole_domains", "seed"),
    *("allow_uneven", *RULES),
)
"""The settings that matter only where SASP makes the folds."""

_DRAFT = "draft_"
_OF_ONE_SPLIT = dict.fromkeys(("split", "extend", "mend", "against"))


@dataclass(frozen=True)
class Choices:
    address: Mapping[str, str]

    @property
    def source(self) -> str:
        """`own`, `tuned` or `file`, once it is settled."""
        return self.address.get("use", "")

    @property
    def repair(self) -> list[str]:
        """Empty, or `1` with any of `test` (test images may move) and `uneven` (folds may be)."""
        return list(filter(None, self.address.get("mend", "").split(",")))

    @property
    def is_extended(self) -> bool:
        return self.source == "file" and "extend" in self.address

    @property
    def edits(self) -> dict[str, str]:
        """An empty text stands for the default."""
        edits = {name.removeprefix(_DRAFT): value for name, value in self.address.items() if name.startswith(_DRAFT)}
        return {name: value for name, value in edits.items() if name in Settings.keywords()}

    @property
    def draft(self) -> dict[str, str]:
        """The address as Tune sees it."""
        return {name: value for name, value in {**self.address, **self.edits}.items() if value}

    @property
    def is_draft_current(self) -> bool:
        return self.source == "tuned" and not (self.edits or self.repair)

    def set(self, **values: object) -> "Choices":
        """These come into force, over any edit of them. None removes one."""
        texts = _texts(values)
        kept = {name: value for name, value in self.address.items() if name.removeprefix(_DRAFT) not in texts}
        return Choices(kept | {name: value for name, value in texts.items() if value})

    def edit(self, **values: object) -> "Choices":
        edits = self.edits | _texts(values)
        differing = {_DRAFT + name: value for name, value in edits.items() if value != self.address.get(name, "")}
        return Choices({**self.discard().address, **differing})

    def discard(self) -> "Choices":
        return Choices({name: value for name, value in self.address.items() if not name.startswith(_DRAFT)})

    def adopt(self) -> "Choices":
        return self.set(**self.edits, **_OF_ONE_SPLIT, use="tuned")

    def use_own(self) -> "Choices":
        return self.set(**_OF_ONE_SPLIT, use="own")._tidied()

    def use_file(self, path: str, *, is_extended: bool = False) -> "Choices":
        return self.set(**_OF_ONE_SPLIT).set(use="file", split=path, extend=is_extended or None)._tidied()

    def use_split_of(self, earlier: "Choices") -> "Choices":
        """The split that was current then, with the settings that made it."""
        names = ("use", *_OF_ONE_SPLIT, *OF_TUNE)
        edits = {name: value for name, value in earlier.edits.items() if name in OF_TUNE}
        return self.set(**{name: earlier.address.get(name) for name in names}).edit(**edits)

    def settled(self, has_own_split: bool) -> "Choices":
        """With a current split that exists: the first of a saved one, the dataset's own, and SASP's folds."""
        possible = ["file"] * bool(self.address.get("split")) + ["own"] * has_own_split + ["tuned"]
        return (self if self.source in possible else self.set(use=possible[0]))._tidied()

    def _tidied(self) -> "Choices":
        """Beside somebody else's split, how SASP would make folds is only a draft."""
        idle = {name: self.address[name] for name in OF_TUNE if name in self.address and self.source != "tuned"}
        return self.set(**dict.fromkeys(idle)).edit(**idle | self.edits) if idle else self


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: "" if value is None else str(value) for name, value in values.items()}
