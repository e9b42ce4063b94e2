"""The all-or-nothing save: new shards first, then the commit, and only then the old shards go."""

from typing import NamedTuple

from ..._errors import StorageError
from ..._format.record import version_of
from ..._log import info, warn
from ..._storage.errors import with_url
from ..._storage.progress import Progress
from ..._text import shown
from ..finding import FoundModel
from ..results import SaveResult
from ..save_options import SaveOptions
from .cleanup import delete_retired, only_a_warning
from .commit import State
from .draft import Draft
from .folder import Listing
from .named_files import NamedFiles
from .removing import remove_if_unchanged
from .save_attempt import SaveAttempt, Terms
from .target import Target

_MOST_ATTEMPTS = 5
_NO_TERMS = Terms()


class Saved(NamedTuple):
    """A finished save."""

    result: SaveResult
    manifest: bytes
    replaced: FoundModel | None


def save_model(
    draft: Draft, target: Target, options: SaveOptions, progress: Progress, terms: Terms = _NO_TERMS
) -> Saved:
    """Make a draft the model at a target."""
    saved = target.storage.as_one_change(target.url, lambda: _save(draft, target, options, progress, terms))
    result = saved.result
    counts = (len(result.shards) - len(result.reused), len(result.reused))
    info(
        "Published version %s at %s; shards sent: %d, reused: %d", result.version, shown(target.url), *counts
    )
    if draft.head.graph is not None:
        warn("No browser can load this model, as its graph is binary; `modelstow convert` makes one that can")
    return saved


def _save(draft: Draft, target: Target, options: SaveOptions, progress: Progress, terms: Terms) -> Saved:
    """One attempt nearly always does it.

    Another follows if a deletion that the storage's swap could not exclude has hit the new files just as
    they were published.
    """
    attempts: list[SaveAttempt] = []
    while len(attempts) < _MOST_ATTEMPTS:
        attempt = SaveAttempt(draft, target, options, terms, attempts[-1] if attempts else None)
        attempts.append(attempt)
        attempt.publish(progress)
        survival = None
        with only_a_warning():
            survival = attempt.look_for_files()
        if survival and attempt.was_hit(survival):
            continue
        NamedFiles(attempt.commit).publish(
            draft.files, version_of(attempt.manifest), attempt.readers.manifest
        )
        if attempt.commit.state is State.DURABLE and target.storage.can("delete"):
            with only_a_warning():
                _clean_up(attempts, target, survival.snapshot.listing if survival else None)
        return Saved(attempt.result(), attempt.manifest, attempts[0].old.found)
    raise with_url(StorageError, target.url, "its files are deleted as fast as they are written")


def _clean_up(attempts: list[SaveAttempt], target: Target, listing: Listing | None) -> None:
    """Delete what only the old model used. Without a listing no shard can be shown to be unused."""
    retired = set().union(*(attempt.new.names for attempt in attempts))
    for old in (attempt.old for attempt in attempts):
        if old.found is None:
            continue
        if old.found.home.url != target.url:  # A legacy model, which the new model.json now hides.
            remove_if_unchanged(old.found, keep_shards=listing is None)
            continue
        if old.found.graph:
            target.storage.delete([old.found.graph.url])
        retired |= old.own_files()
    if listing is not None:
        delete_retired(target.folder, target.url, retired, attempts[-1].reach(), listing)
