"""What all sets of options share: validation with plain messages, and their forms as text and as flags."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Strict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from sasp_core.errors import SaspError


@dataclass(frozen=True)
class Option:
    """How a field is presented."""

    panel: str
    help: str
    expects: str = ""  # for an error's message, where the type and range do not say it well
    title: str = ""
    python: str = ""  # the types that a function takes for it, where they are more than the field's own


def option_of(field: FieldInfo) -> Option:
    return next(one for one in field.metadata if isinstance(one, Option))


def help_of(field: FieldInfo) -> str:
    """An option's help with its default, for the command and the function alike."""
    text = option_of(field).help
    if field.annotation is bool:
        return f"{text} Default: on." if field.default else text
    return text if field.default in (None, ()) else f"{text} Default: {field.default}."


def _as_switch(value: object) -> object:
    """Only the spellings that an address holds. "yes" is an error, so that "no" can never pass for true."""
    return {"true": True, "1": True, "false": False, "0": False}.get(str(value).lower(), value)


Switch = Annotated[bool, Strict(), BeforeValidator(_as_switch)]
_SWITCH: TypeAdapter[bool] = TypeAdapter(Switch)


def switch(name: str, value: object) -> bool:
    """An on-or-off argument that belongs to no schema, such as `overwrite`."""
    try:
        return _SWITCH.validate_python(value)
    except ValidationError as error:
        raise SaspError(f"{name} must be True or False, not {value!r}.") from error


def any_case(choices: object) -> BeforeValidator:
    spelling = {choice.lower(): choice for choice in get_args(choices)}
    return BeforeValidator(lambda value: spelling.get(value.lower(), value) if isinstance(value, str) else value)


def _as_texts(value: object) -> object:
    """An address holds them one a line."""
    return tuple(filter(None, map(str.strip, value.splitlines()))) if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
"""An option that may be repeated."""


def is_repeatable(field: FieldInfo) -> bool:
    return field.annotation == tuple[str, ...]


def decimal_comma(value: object) -> object:
    return value.replace(",", ".") if isinstance(value, str) else value


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    if not TYPE_CHECKING:  # type checkers keep the signature that the fields give

        def __init__(self, **values: Any) -> None:
            try:
                super().__init__(**values)
            except ValidationError as error:
                raise SaspError(_plainly(type(self), error, values)) from None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """From a mapping that may hold other things too. None means not given."""
        return cls(**{name: values[name] for name in cls.keywords() if values.get(name) is not None})

    @classmethod
    def keywords(cls) -> list[str]:
        return list(cls.model_fields)

    @property
    def given(self) -> dict[str, Any]:
        """The fields that were set, even if to their defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def but(self, **changes: object) -> Self:
        return type(self)(**{**dict(self), **changes})

    def as_text(self) -> dict[str, str]:
        """The fields that differ from their defaults, as text that reads back the same."""
        fields = type(self).model_fields
        return {name: _text(value) for name, value in self if value != fields[name].default}

    def flags(self) -> list[str]:
        words = []
        for name, text in self.as_text().items():
            flag = name.replace("_", "-")
            if text in ("True", "False") and not isinstance(getattr(self, name, None), str):
                words.append(f"--{flag}" if text == "True" else f"--no-{flag}")
                continue
            for value in text.splitlines() if is_repeatable(type(self).model_fields[name]) else [text]:
                words += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
        return words


def _text(value: object) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return "\n".join(value) if isinstance(value[0], str) else ",".join(f"{part:.15g}" for part in value)


def _plainly(schema: type[Schema], error: ValidationError, values: Mapping[str, Any]) -> str:
    fault = error.errors()[0]
    context = fault.get("ctx", {})
    if not fault["loc"] or isinstance(context.get("error"), SaspError):
        return str(context["error"])
    name = str(fault["loc"][0])
    if (field := schema.model_fields.get(name)) is None:
        return f"There is no option {name!r}."
    option = option_of(field)
    bounds = {key: getattr(one, key) for one in field.metadata for key in ("ge", "le") if hasattr(one, key)}
    if option.expects:
        expected = option.expects
    elif field.annotation is bool:
        expected = "True or False"
    elif bounds:
        kind = "a number" if field.annotation in (float, float | None) else "a whole number"
        expected = f"{kind} from {bounds['ge']:,} to {bounds['le']:,}"
    else:
        expected = context.get("expected", "text")
    return f"{option.title or name} must be {expected}, not {values[name]!r}."
