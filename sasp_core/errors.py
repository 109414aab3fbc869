"""The errors that users are meant to read."""


class SaspError(ValueError):
    """Bad input or an impossible request. The message says where, what, and what to do next."""


class DatasetError(SaspError):
    """A dataset, or a table that describes one, cannot be read."""


class SplitError(SaspError):
    """The folds that were asked for cannot be made."""


class StoppedError(Exception):
    """The user asked for the work to stop."""
