"""The files of TF.js's HTTP save."""

from .artifacts import ModelArtifacts, contents_of
from .checksums import checksums_of
from .group import Group
from .manifest_writing import Head, WrittenGroup, serialize
from .shards import MANIFEST, topology_name
from .specs import as_tfjs_reads

_WEIGHTS = "model.weights.bin"


def to_files(model: ModelArtifacts) -> dict[str, list[memoryview]]:
    """Return a model as the files that TF.js uploads, each a list of chunks. `from_files` reads them.

    The weights are not copied. All groups become one, as that protocol demands.
    """
    contents = contents_of(model)
    head = Head.of(contents.document, has_groups=True)
    group = Group.merge(contents.groups)
    files = {_WEIGHTS: group.chunks()}
    shards = {f"./{_WEIGHTS}": checksums_of(files[_WEIGHTS])}
    written = WrittenGroup(shards, list(map(as_tfjs_reads, group.specs)), group.string_sizes(), {})
    topology_file = None
    if head.graph is not None:
        files[topology_name(None)] = [memoryview(head.graph)]
        topology_file = topology_name(None), checksums_of([head.graph])
    return {MANIFEST: [memoryview(serialize(head, [written], topology_file))], **files}
