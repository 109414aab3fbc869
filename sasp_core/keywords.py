"""The public functions' keywords, as views of `sasp_core.settings`: for Python's help, and for type checkers."""

import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, ParamSpec, TypedDict, TypeVar, Union, get_args, get_origin

from numpy.typing import ArrayLike
from pydantic.fields import FieldInfo

from sasp_core.schema import help_of, option_of
from sasp_core.settings import PANELS, SCHEMAS, options_of

P = ParamSpec("P")
T = TypeVar("T")

_FUNCTIONS = [name for name in PANELS if name != "inspect"]
_NAMES = {"Path": Path, "Sequence": Sequence, "Mapping": Mapping, "Literal": Literal, "ArrayLike": ArrayLike}
_UNSET: dict[str, tuple[str, ...]] = dict.fromkeys(("audit", "repair", "score"), ("Reading", "Model", "Evidence"))
"""The panels whose options come from elsewhere unless they are given: from a stored split, or from `quick`."""
_UNSET |= dict.fromkeys(("train", "compare"), ("Training", "CDRO"))


def type_of(field: FieldInfo) -> str:
    """The types that a function takes for an option, as source code."""

    def spelt(kind: Any) -> list[str]:
        if get_origin(kind) is Annotated:
            return spelt(get_args(kind)[0])
        if get_origin(kind) in (Union, types.UnionType):
            return [text for part in get_args(kind) for text in spelt(part) if part is not type(None)]
        return [repr(kind).removeprefix("typing.").replace("'", '"') if get_origin(kind) else kind.__name__]

    return f"{option_of(field).python or ' | '.join(spelt(field.annotation))} | None"


def _evaluated(field: FieldInfo) -> Any:
    return eval(type_of(field), dict(_NAMES))


def with_help_of(command: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Put the help of a command's options into a function's docstring, after its own arguments."""
    lines = "".join(f"\n    {keyword}: {help_of(field)}" for keyword, field in options_of(command).items())

    def explained(function: Callable[P, T]) -> Callable[P, T]:
        before, heading, after = (inspect.getdoc(function) or "").partition("\n\nReturns:")
        function.__doc__ = f"{before}\n\nKeyword Args:{lines}{heading}{after}"
        return function

    return explained


def with_options(function: Callable[P, T]) -> Callable[P, T]:
    """Spell out `**options` in the function's signature and its help, and refuse any other keyword."""
    name, signature = function.__name__, inspect.signature(function)
    options = options_of(name)
    own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
    shared = [
        inspect.Parameter(
            keyword,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if option_of(field).panel in _UNSET.get(name, ()) else field.default,
            annotation=_evaluated(field),
        )
        for keyword, field in options.items()
    ]
    signature = signature.replace(parameters=[*own, *shared])

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        if unknown := keywords.keys() - signature.parameters.keys():
            raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
        return function(*arguments, **keywords)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    checked.__annotations__ = {one.name: one.annotation for one in signature.parameters.values()}
    checked.__annotations__["return"] = signature.return_annotation
    return with_help_of(name)(checked)


def __getattr__(name: str) -> Any:
    """`SplitKeywords` and the like, which keywords.pyi spells out."""
    if (function := name.removesuffix("Keywords").lower()) not in _FUNCTIONS:
        raise AttributeError(name)
    kinds = {keyword: _evaluated(field) for keyword, field in options_of(function).items()}
    return TypedDict(name, kinds, total=False)  # type: ignore[operator]


def stub() -> str:
    """The text of keywords.pyi."""
    panels = dict.fromkeys(panel for name in _FUNCTIONS for panel in PANELS[name])
    lines = [
        "# Written by `python -m sasp_core.keywords`, from sasp_core.settings.",
        "from collections.abc import Callable, Mapping, Sequence",
        "from pathlib import Path",
        "from typing import Literal, ParamSpec, TypedDict, TypeVar",
        "\nfrom numpy.typing import ArrayLike",
        "from pydantic.fields import FieldInfo",
        '\n_P = ParamSpec("_P")\n_T = TypeVar("_T")',
        "\ndef type_of(field: FieldInfo) -> str: ...",
        "def with_help_of(command: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]: ...",
        "def with_options(function: Callable[_P, _T]) -> Callable[_P, _T]: ...",
        "def stub() -> str: ...",
    ]
    for panel in panels:
        own = {
            name: field
            for schema in SCHEMAS
            for name, field in schema.model_fields.items()
            if option_of(field).panel == panel
        }
        lines += [
            f"\nclass _{panel}(TypedDict, total=False):",
            *(f"    {name}: {type_of(one)}" for name, one in own.items()),
        ]
    lines.append("")
    lines += [
        f"class {name.title()}Keywords({', '.join(f'_{one}' for one in PANELS[name])}): ..." for name in _FUNCTIONS
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".pyi").write_text(stub(), encoding="utf-8")
