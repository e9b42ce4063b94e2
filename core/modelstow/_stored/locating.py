"""What a URL leads to: a model, a model in an archive, or another library's file."""

from .._errors import AccessDeniedError, CorruptModelError, ModelNotFoundError, ModelstowError, StorageError
from .._format.diagnosis import detect_wrong_file, looks_like_json
from .._plugins.choice import file_format_for_bytes, file_format_for_name, folder_formats
from .._storage.archives import GZIP_START, ZIP_START, is_archive_name, split_at_archive
from .._storage.storage import Storage
from .finding import ForeignFile, FoundModel, find_model, names_a_file

type Located = FoundModel | ForeignFile

_ABSENT = (ModelNotFoundError, AccessDeniedError)
_ARCHIVE_STARTS = (ZIP_START, GZIP_START)


def locate_model(storage: Storage, url: str) -> FoundModel:
    """Like `locate`, with advice in place of another library's file."""
    if isinstance(located := locate(storage, url), ForeignFile):
        raise located.refusal()
    return located


def locate(storage: Storage, url: str) -> Located:
    """docs/loading.md has the rules."""
    absence = None
    if _names_something_else(storage, url):
        try:
            if located := _by_name(storage, url):
                return located
        except _ABSENT as error:  # A folder may have such a name too.
            absence = error
    try:
        return find_model(storage, url)
    except (*_ABSENT, CorruptModelError) as error:
        if located := _second_look(storage, url, error):
            return located
        raise (absence if absence and isinstance(error, _ABSENT) else error) from None


def _names_something_else(storage: Storage, url: str) -> bool:
    name = storage.split(url)[1]
    if not name or names_a_file(storage, url):
        return name.lower().endswith(".pb") and any(name == one.main_file for one in folder_formats())
    return is_archive_name(name) or file_format_for_name(name) is not None


def _head_of(storage: Storage, url: str) -> bytes:
    from .._storage.files import read_head

    return read_head(storage, url)[0]


def _by_name(storage: Storage, url: str) -> Located | None:
    """Return None if the content belies the name, as an error page does, or if it may be a manifest."""
    name, head = storage.split(url)[1], _head_of(storage, url)
    if names_a_file(storage, url):
        return _by_bytes(storage, url, head)
    if kind := file_format_for_bytes(head):  # Old versions of Keras wrote HDF5 under any name.
        return ForeignFile(kind, storage, url)
    if not head or detect_wrong_file(head) or looks_like_json(head):
        return None
    if kind := file_format_for_name(name):
        return ForeignFile(kind, storage, url)
    return _in_archive(storage, url)


def _by_bytes(storage: Storage, url: str, head: bytes) -> Located | None:
    if kind := file_format_for_bytes(head):
        return ForeignFile(kind, storage, url)
    return _in_archive(storage, url) if head.startswith(_ARCHIVE_STARTS) else None


def _second_look(storage: Storage, url: str, failure: ModelstowError) -> Located | None:
    """See whether a URL at which there is no model is something else that we know."""
    if isinstance(failure, CorruptModelError):
        head, kind = _head_if_any(storage, url), file_format_for_name(storage.split(url)[1])
        return (
            ForeignFile(kind, storage, url)
            if kind and looks_like_json(head)
            else _by_bytes(storage, url, head)
        )
    archive, path = split_at_archive(url)
    if archive != url:
        is_archive = _head_if_any(storage, archive).startswith(_ARCHIVE_STARTS)
        return _in_archive(storage, archive, path) if is_archive else None
    return None if names_a_file(storage, url) else _by_its_main_file(storage, storage.as_folder(url))


def _by_its_main_file(storage: Storage, folder: str) -> ForeignFile | None:
    for kind in folder_formats():
        head = _head_if_any(storage, url := storage.join(folder, str(kind.main_file)))
        if head and (kind.recognize is None or kind.recognize(head)):
            return ForeignFile(kind, storage, url)
    return None


def _head_if_any(storage: Storage, url: str) -> bytes:
    """This is only a guess, so its failure must not hide the first one."""
    try:
        return _head_of(storage, url)
    except StorageError:
        return b""


def _in_archive(storage: Storage, url: str, path: str = "") -> Located:
    from .archived import Archive

    return Archive(storage, url).locate(path)
