"""Every other scheme that fsspec knows: Azure, SFTP, Hugging Face, `zip://...::...` chains and more."""

import modelstow

from ... import BUILT_IN

_OPEN = f"{__name__}.opening:open_filesystem"


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("*",), open=_OPEN, priority=10 * BUILT_IN)]
