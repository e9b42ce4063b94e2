"""`s3://`, on boto3."""

import modelstow

from ... import BUILT_IN

_STORE = f"{__name__}.store:S3Store"


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    requires = {"boto3": "modelstow[s3]"}
    return [modelstow.Backend(schemes=("s3",), open=_STORE, priority=BUILT_IN, requires=requires)]
