"""The errors that users are meant to read."""

import errno
import re
from collections.abc import Mapping

from sasp_core.fixes import IN_TERMINAL, Fix, advice

_NEXT_STEPS = {
    errno.ENOSPC: "Free some space, or use another disk.",
    errno.EDQUOT: "Free some space, or use another disk.",
    errno.EROFS: "Choose a place that you can write to.",
    errno.EACCES: "Close any program that has it open, or choose a place that you have the right to use.",
    errno.EPERM: "Close any program that has it open, or choose a place that you have the right to use.",
    errno.EBUSY: "Close any program that has it open.",
    errno.ELOOP: "Correct the link, or name the real place.",
    errno.ENAMETOOLONG: "Use a shorter name.",
}


class SaspError(ValueError):
    """Bad input or an impossible request. The message says where and what, and what to do next.

    It is a `ValueError`.

    Examples:
        >>> import sasp_core as sasp
        >>> try:
        ...     sasp.split("survey", folds=1)
        ... except sasp.SaspError as error:
        ...     print(error)
        folds must be a whole number from 2 to 100, not 1.
    """

    def __init__(self, statement: str, *fixes: Fix) -> None:
        super().__init__(statement, *fixes)
        self.statement, self.fixes = statement, fixes

    def worded(self, words: Mapping[Fix, str]) -> str:
        return self.statement + advice(self.fixes, words)

    def __str__(self) -> str:
        return self.worded(IN_TERMINAL)


class DatasetError(SaspError):
    """A dataset, or a table that describes one, cannot be read."""


class ClassColumnError(DatasetError):
    """Several of a table's columns could be the class."""

    def __init__(self, file: str, columns: list[str]) -> None:
        question = f"Which column of {file} is the class: {', '.join(map(repr, columns))}?"
        super().__init__(question, Fix.NAME_CLASS_COLUMN, Fix.IGNORE_LABELS)
        self.file, self.columns = self.args = file, columns


class SplitError(SaspError):
    """The folds that were asked for cannot be made."""


class FullError(SaspError):
    """A device has no memory left for the model."""


class StoppedError(Exception):
    """The user asked for the work to stop."""


def explain(error: BaseException, words: Mapping[Fix, str] = IN_TERMINAL) -> str:
    """The cause of any failure, and the next step."""
    match error:
        case SaspError():
            return error.worded(words)
        case BrokenPipeError():
            return "The program that was reading the output closed it early. Send the output to a file instead."
        case SystemExit():
            return f"A library ended the command ({error.code}). Its reason, if it gave one, is above."
        case MemoryError():
            return "Out of memory. Close other programs, or use a machine with more."
        case OSError():
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
            return f"{cause}. {_NEXT_STEPS.get(error.errno or 0, 'Check the path, and try again.')}"
    return (
        f"{type(error).__name__}: {error}. This is a fault in SASP, not a finding about your data. "
        "Please report it; SASP_DEBUG=1 shows where it arose."
    )


def check_memory(error: Exception, path: object) -> None:
    """Call it before blaming a file for an error: a sound image must not be left out because memory is short."""
    if isinstance(error, MemoryError) or re.search("out of memory|insufficient memory", str(error), re.IGNORECASE):
        raise SaspError(f"{path} could not be decoded. {explain(MemoryError())}") from error


def cause_of(error: Exception) -> str:
    """Without the number and the path that a system error has."""
    return getattr(error, "strerror", None) or " ".join(str(error).split())
