"""`gs://` and `gcs://`: gcsfs's credentials, on Cloud Storage's JSON API.

gcsfs's own transfers cannot send a checksum for the service to check, stream a body into a buffer, or
turn their retries off.
"""

import modelstow

from .. import BUILT_IN
from .store import GcsStore


@modelstow.hookimpl
def modelstow_backends() -> list[modelstow.Backend]:
    requires = dict.fromkeys(("gcsfs", "google_crc32c"), "modelstow[gcs]")
    return [modelstow.Backend(schemes=("gs", "gcs"), open=GcsStore, priority=BUILT_IN, requires=requires)]
