"""`gs://` and `gcs://`: gcsfs's credentials, and Google's own client, which gcsfs installs.

gcsfs's transfers cannot send a checksum for the service to check, delete on a condition, or stop retrying.
"""

import modelstow

from ... import BUILT_IN

_STORE = f"{__name__}.store:GcsStore"


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    requires = dict.fromkeys(("gcsfs", "google_crc32c"), "modelstow[gcs]")
    return [modelstow.Backend(schemes=("gs", "gcs"), open=_STORE, priority=BUILT_IN, requires=requires)]
