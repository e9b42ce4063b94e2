"""What a save does about the model that it replaces."""

from __future__ import annotations

from collections.abc import Collection

from ..._format.shards import tag_of
from ..._plugins.store import Access
from ..finding import FoundModel
from .cleanup import delete_unused, own_files, quick_search, unused_files
from .folder import Listing
from .notes import Kind, write_note
from .removing import remove_if_unchanged
from .target import Target


def note_what_stays(
    old: FoundModel, target: Target, old_names: Collection[str], access: Access | None, *, keep_previous: bool
) -> None:
    """Tell `prune` from when to count the grace of old shards. `old_names` is what the folder held.

    This comes before the swap, since after it a crash could leave the shards without their note.
    """
    outline = old.manifest and old.manifest.outline()
    shards = set(filter(tag_of, outline.paths)) if outline else set()
    if not (outline and shards):
        return
    if keep_previous:
        write_note(target.folder, Kind.REPLACED, shards, access)
    # Version 0.1 left no commit and no notes, so any other shard may be one that its last save kept.
    if outline.record.commit is None and (others := set(filter(tag_of, old_names)) - shards):
        write_note(target.folder, Kind.UNUSED, others, access)


def delete_replaced(
    old: FoundModel,
    target: Target,
    new_files: Collection[str],
    listing: Listing | None,
    *,
    keep_previous: bool,
) -> None:
    """Delete what only the old model used. Without a listing no shard can be shown to be unused."""
    if old.manifest is None:
        return
    keep_shards = keep_previous or listing is None
    if old.manifest.url != target.url:  # A legacy model, which the new model.json now hides.
        remove_if_unchanged(old, keep_shards=keep_shards)
        return
    if old.graph:
        target.storage.delete([old.graph.url])
    if not keep_shards:
        paths = sorted(set(own_files(old.manifest)).difference(new_files))
        unused = unused_files(target.folder, paths, quick_search, listing=listing, ignoring=target.url)
        delete_unused(target.folder, unused, quick_search)
