"""Icechunk, which keeps versions of arrays, as a peer."""

import icechunk
import zarr

from tests.support.servers import BUCKET, KEY, SECRET

NAME = "Icechunk"


class Arrays:
    """A repository on our own S3 server. Its arrays are not compressed, as ours are not."""

    def __init__(self, s3, prefix, values):
        storage = icechunk.s3_storage(
            bucket=BUCKET,
            prefix=prefix,
            region="us-east-1",
            endpoint_url=s3.endpoint,
            allow_http=True,
            force_path_style=True,
            access_key_id=KEY,
            secret_access_key=SECRET,
        )
        self._repository, self._names = icechunk.Repository.create(storage), list(values)
        session = self._repository.writable_session("main")
        for name, value in values.items():
            zarr.create_array(session.store, name=name, data=value, compressors=None)
        session.commit("the first version")

    def replace(self, name, value):
        session = self._repository.writable_session("main")
        zarr.open_array(session.store, path=name)[...] = value
        session.commit("one array")

    def load(self):
        store = self._repository.readonly_session("main").store
        return {name: zarr.open_array(store, path=name, mode="r")[...] for name in self._names}
