"""The errors that a user can fix. Any other exception is a bug, and keeps its traceback.

Each is also the built-in exception that a Python program would expect in its place.
"""

__all__ = [
    "DivergedError",
    "ExistingFileError",
    "FileError",
    "InputError",
    "LostProcessError",
    "MissingFileError",
    "MissingLibraryError",
    "NoRoomError",
    "UnknownNameError",
    "UserError",
]


class UserError(Exception):
    """Its message names the cause, and is all that the command line prints."""


class InputError(UserError, ValueError):
    """A setting, an argument or the content of a file is refused."""


class UnknownNameError(UserError, KeyError):
    """A word or a document is not in the model."""


class FileError(UserError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or a data set is not there."""


class ExistingFileError(FileError, FileExistsError):
    """An output is there already, and would be lost."""


class MissingLibraryError(UserError, ImportError):
    """A library of an optional extra is not installed."""


class NoRoomError(UserError, MemoryError):
    """The work would not fit in memory."""


class DivergedError(UserError, FloatingPointError):
    """Training reached a number that is not finite."""


class LostProcessError(UserError, ConnectionError):
    """Another process of the same run has ended."""
