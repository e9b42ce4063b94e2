"""Choosing the Store for a URL."""

from typing import Any

from .store import FsspecStore


def open_filesystem(url: str, **options: Any) -> FsspecStore:
    """Two services need more than the calls that all filesystems share."""
    scheme, _, path = url.partition("://")
    if scheme in ("az", "abfs", "abfss") and "::" not in url:
        from .azure import AzureStore

        return AzureStore(url, **options)
    if scheme == "hf" and "::" not in url and not path.startswith("buckets/"):
        from .hub import HubStore

        return HubStore(url, **options)
    return FsspecStore(url, **options)
