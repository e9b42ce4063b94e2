"""The files of TF.js's HTTP save."""

from . import manifest
from .artifacts import ModelArtifacts, contents_of
from .checksums import checksums_of
from .group import Group
from .shards import MANIFEST, topology_name

_WEIGHTS = "model.weights.bin"


def to_files(model: ModelArtifacts) -> dict[str, list[memoryview]]:
    """Return a model as the files that TF.js uploads, each a list of chunks. `from_files` reads them.

    The weights are not copied. All groups become one, as that protocol demands.
    """
    document, topology = manifest.split_topology(contents_of(model).document)
    group = Group.merge(contents_of(model).groups)
    files = {_WEIGHTS: group.chunks()}
    entry = manifest.group_json(
        [f"./{_WEIGHTS}"], [checksums_of(files[_WEIGHTS])], group.specs, group.string_sizes(), {}
    )
    recorded = None
    if topology is not None:
        files[topology_name(None)] = [topology]
        recorded = topology_name(None), checksums_of([topology])
    return {MANIFEST: [memoryview(manifest.serialize(document, [entry], recorded, bare=False))], **files}
