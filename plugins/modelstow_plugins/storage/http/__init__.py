"""`http://` and `https://`: loading from any web server, and TF.js's multipart save."""

import modelstow

from ... import BUILT_IN

_STORE = f"{__name__}.store:HttpStore"


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    return [modelstow.Backend(schemes=("http", "https"), open=_STORE, priority=BUILT_IN)]
