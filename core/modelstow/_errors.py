"""The errors that modelstow raises."""


class ModelstowError(Exception):
    """The base of every error that modelstow raises.

    Attributes:
        url: The file that the message names, without secrets. None if the error is not about one file.
    """

    url: str | None = None


class UsageError(ModelstowError, ValueError):
    """An argument is wrong, or the call would lose data and was refused."""


class OptionError(UsageError, TypeError):
    """An option is unknown, or a value is of the wrong type."""


class CorruptModelError(ModelstowError, ValueError):
    """A file is not what the format or the manifest says, or is past a limit."""


class StorageError(ModelstowError, OSError):
    """The storage failed."""


class ModelNotFoundError(StorageError, FileNotFoundError):
    """There is no such model or file."""


class MissingShardError(ModelNotFoundError, CorruptModelError):
    """The manifest exists, but a shard that it names does not."""


class AccessDeniedError(StorageError, PermissionError):
    """The storage refused the credentials, or there are none."""


class TargetExistsError(StorageError, FileExistsError):
    """A save would overwrite something that it must not."""


class ConflictError(TargetExistsError):
    """The target is not as a condition requires, or a label is taken. Nothing was changed."""


class TransientError(StorageError, ConnectionError):
    """A failure that may pass. A Store raises it to be called again.

    Attributes:
        retry_after: The seconds that the service asked us to wait.
    """

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BusyError(TransientError):
    """Too much is being asked at once. A Store raises it to be called again, with fewer calls at a time."""


class StalledError(TransientError, TimeoutError):
    """A request timed out, as it may if too many share a slow link."""


class DamagedError(StorageError, CorruptModelError):
    """What arrived does not have the checksum that the service keeps for it."""


class UnknownSchemeError(UsageError):
    """No backend serves a URL's scheme."""


class PluginError(ModelstowError):
    """The plugin for a scheme is broken, or two plugins tie for it."""


class MissingDependencyError(ModelstowError, ImportError):
    """A feature needs a package that is not installed. The message has the install command."""
