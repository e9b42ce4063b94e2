"""Giving the content that a digest pins, or an error.

Most loads have no digest, so the code that computes one is imported on first use.
"""

from dataclasses import replace

from .._format.artifacts import ModelArtifacts, subset
from .._storage.errors import corrupt
from .._storage.progress import Progress
from .model import origin_ids_of
from .options import LoadOptions
from .reading.attempt import ModelReader
from .reading.loading import load_model


def load_pinned(reader: ModelReader, options: LoadOptions, progress: Progress) -> ModelArtifacts:
    """Load a model. A digest is of the whole, so with one even a partial load reads everything."""
    if options.digest is None:
        return load_model(reader, options, progress)
    model = load_model(reader, replace(options, weights=None), progress)
    require_digest(model, options.digest, reader.model.url)
    return (
        model
        if options.patterns is None
        else subset(model, options.patterns, origin_ids_of(reader.model.found))
    )


def verify_pinned(reader: ModelReader, digest: str, progress: Progress) -> None:
    """Do what `verify_model` does, and check the digest in the same pass."""
    from .reading.verifying import check_values
    from .view import ModelView

    _compare(ModelView.of_stored(reader).digest(progress), digest, reader.model.url)
    for group in reader.indexed(reader.model.groups):
        check_values(group, reader.workers)


def require_digest(model: ModelArtifacts, digest: str | None, url: str) -> None:
    if digest is not None:
        from .view import ModelView

        _compare(ModelView.of_loaded(model).digest(Progress()), digest, url)


def _compare(actual: str, pinned: str, url: str) -> None:
    if actual != pinned.lower():
        raise corrupt(url, f"it is not the pinned model: its digest is {actual}, not {pinned}")
