"""Convolutions and pools in the forms that TF.js has."""

from collections.abc import Sequence

from ...._frozen.graph.body import integers_in
from ...._frozen.graph.workarounds import undilate
from ..routine import reference_to
from .rewrite import Rewrite, Rules

_DEPTHWISE = "DepthwiseConv2dNative"


def _convolution(new: Rewrite) -> None:
    """Each call mends one thing, and the result is looked at again."""
    x, kernel = new.operands
    channels, per_group = ((new.analysis.shape(one) or [None] * 2)[at] for one, at in ((x, -1), (kernel, -2)))
    strides, dilations = (set(integers_in(new.old, name)) - {1} for name in ("strides", "dilations"))
    if new.old.op != _DEPTHWISE and channels and per_group and channels != per_group:
        _ungroup(new, channels // per_group, per_group)
    elif dilations and (strides or new.old.op == "Conv3D"):
        undilate(new)
    elif new.old.attr["padding"].s == b"SAME":
        _cut_unread_margin(new)
    elif new.old.op != "Conv3D":
        _absorb_padding(new)


def _transposed_convolution(new: Rewrite) -> None:
    if set(integers_in(new.old, "dilations")) - {1}:
        undilate(new)


def _ungroup(new: Rewrite, groups: int, per_group: int) -> None:
    x, kernel = new.operands
    if per_group == 1 and new.old.op == "Conv2D":
        filters = new.reshape(kernel, [*new.sizes(kernel)[:2], groups, -1])
        new.step(_DEPTHWISE, x, filters, last=True, keep=set(new.old.attr) - {"use_cudnn_on_gpu"})
        return
    splits = [new.step("Split", new.integers(-1, x), whole) for whole in (x, kernel)]
    for split in splits:
        split.attr["num_split"].i = groups
    parts = [
        new.step(new.old.op, *(reference_to(split.name, at) for split in splits), keep=new.old.attr).name
        for at in range(groups)
    ]
    new.finish(new.apply("ConcatV2", *parts, -1))


def _window(new: Rewrite) -> Sequence[int | None]:
    return integers_in(new.old, "ksize")[1:-1] or new.shape(new.operands[1])[:-2]


def _same_padding(new: Rewrite, x: str) -> list[int] | None:
    """How much `SAME` adds to each spatial axis of `x`, or takes away. None if a size is not known."""
    lengths, strides = (new.analysis.shape(x) or [None] * 3)[1:-1], integers_in(new.old, "strides")[1:-1]
    rates = integers_in(new.old, "dilations")[1:-1] or [1] * len(strides)
    totals = [
        (length - 1) // stride * stride + (size - 1) * rate + 1 - length
        for length, stride, size, rate in zip(lengths, strides, _window(new), rates, strict=False)
        if length and size
    ]
    return totals if len(totals) == len(strides) else None


def _margins(totals: list[int]) -> list[list[int]]:
    return [[0, 0], *([max(total, 0) // 2, (max(total, 0) + 1) // 2] for total in totals), [0, 0]]


def _absorb_padding(new: Rewrite) -> None:
    """Many networks pad by hand as `SAME` would. The convolution does that itself without a copy."""
    pad = new.routine.source(new.operands[0])
    if pad.op != "Pad" or new.old.attr["padding"].s != b"VALID":
        return
    margins, totals = new.routine.array(pad.input[1]), _same_padding(new, pad.input[0])
    if margins is not None and totals and margins.tolist() == _margins(totals):
        node = new.step(new.old.op, pad.input[0], new.operands[1], last=True, keep=new.old.attr)
        node.attr["padding"].s = b"SAME"


def _cut_unread_margin(new: Rewrite) -> None:
    """With a window shorter than its stride, `SAME` padding can be less than none.

    In three dimensions TF.js then starts too late. In two, its WebAssembly backend gives zeros if the other
    axis is padded.
    """
    x, *others = new.operands
    strides, totals = integers_in(new.old, "strides")[1:-1], _same_padding(new, x)
    is_short = any((size or 0) < step for size, step in zip(_window(new), strides, strict=True))
    if new.old.attr["padding"].s != b"SAME" or not is_short:
        return
    if totals is None and len(strides) == 3:
        raise new.refusal(
            "SAME padding, a window that is shorter than its stride, and sizes that are not known"
        )
    if totals and min(totals) < 0 and (len(strides) == 3 or max(totals) > 0):
        lengths = [
            (length or 0) + min(total, 0) for length, total in zip(new.shape(x)[1:-1], totals, strict=True)
        ]
        read = new.apply("Slice", x, [0] * len(new.shape(x)), [-1, *lengths, -1])
        new.step(new.old.op, read, *others, last=True, keep=new.old.attr)


RULES: Rules = {
    **dict.fromkeys(["Conv2D", "Conv3D", _DEPTHWISE], _convolution),
    **dict.fromkeys(["AvgPool3D", "MaxPool3D"], _cut_unread_margin),
    "Conv2DBackpropInput": _transposed_convolution,
}
