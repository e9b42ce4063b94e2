"""Plain paths and `file://` URLs."""

import modelstow

from ... import BUILT_IN

_STORE = f"{__name__}.store:LocalStore"


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("file",), open=_STORE, priority=BUILT_IN)]
