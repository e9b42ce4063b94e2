"""Letting oneDNN merge a layer with the residual sum and the activation after it, where that is safe."""

from collections import Counter
from collections.abc import Collection

from .body import Body, data_inputs, node_of
from .expansion import Expansion
from .schema import Message
from .shapes import Shapes, sources_of

_LAYERS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul")
_SUMS = ("Add", "AddV2", "AddN")
_ACTIVATIONS = ("Relu", "Relu6", "Elu", "LeakyRelu")


def restate_image_shapes(main: Body) -> None:
    """TensorFlow merges a sum only if it knows the terms' shapes, and it does not trust a placeholder's."""
    shapes = Shapes(main)
    images = [node for node in main if node.op == "Placeholder" and shapes.rank_of(node.name) == 4]
    ensured = {image.name: main.add(f"{image.name}/EnsureShape", "EnsureShape") for image in images}
    names = {f"{name}{port}": node.name for name, node in ensured.items() for port in ("", ":0")}
    if names:
        main.rename_inputs(lambda reference: names.get(reference, reference))
    for image in images:
        ensured[image.name].input.append(image.name)
        ensured[image.name].attr["shape"].CopyFrom(image.attr["shape"])


def protect_sums(body: Body, outputs: Collection[str], *, everywhere: bool) -> set[str]:
    """Part each sum that something else needs from its activation, and return the sums that may vanish.

    TensorFlow drops a merged sum even if it is fed, fetched or read by a second node.
    """
    readers = Counter(node_of(reference) for node in body for reference in node.input[:])
    readers.update(map(node_of, outputs))
    vanishing = set()
    for node in body:
        for total in sources_of(body, node) if node.op in _ACTIVATIONS else ():
            if not _is_residual_sum(body, total):
                continue
            is_sole_reader = readers[total.name] == 1 and node_of(node.input[0]) == total.name
            if is_sole_reader and not everywhere and not body.function:
                vanishing.add(total.name)
            else:
                _part_from_operand(Expansion(body, node))
    return vanishing


def protect_added_pads(body: Body) -> None:
    """Keep an exported graph from crashing oneDNN, which takes a padded term for the layer's padded input.

    The graphs that we run hide every Pad. Here it stays a Pad, and converters drop the node after it.
    """
    shapes = Shapes(body)
    for total in body:
        for pad in sources_of(body, total) if total.op in _SUMS else ():
            if pad.op == "Pad" and (4, 2) in map(shapes.of, data_inputs(pad)[1:]):
                new = Expansion(body, pad)
                padded = new.step("Pad", *new.inputs(2), keep=new.old.attr)
                image = new.step("EnsureShape", padded.name, last=True).attr["shape"].shape
                for _ in range(4):
                    image.dim.add(size=-1)


def _is_residual_sum(body: Body, node: Message) -> bool:
    terms = sources_of(body, node) if node.op in _SUMS else []
    return any(source.op in _LAYERS for term in terms for source in sources_of(body, term))


def _part_from_operand(new: Expansion) -> None:
    # This is an Identity that the optimizer keeps. A Snapshot would copy a tensor that has other readers.
    operand = new.step("DebugGradientIdentity", *new.inputs(1))
    new.step(new.old.op, operand.name, last=True, keep=new.old.attr)
