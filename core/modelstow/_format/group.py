"""A group of weights in memory, in the form in which they are stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._errors import CorruptModelError
from .._native import address_of
from .._text import quoted
from .buffers import Array, Bytes, Rope, as_list, bytes_of, frozen_copy, offsets_of
from .coercion import Tensor, to_tensor
from .specs import Layout, Spec, check_specs, check_total, known_sizes, measure
from .strings import StringTensor

_DTYPE_NAMES = {np.dtype(name): name for name in ("float32", "int32", "bool", "complex64")}


@dataclass(frozen=True)
class Group:
    """Some weights, and the specs that describe them."""

    specs: list[Spec]
    stored: list[Tensor]
    """For a quantized weight, its codes."""
    extra: dict[str, Any] = field(default_factory=dict)
    """The group's unknown keys."""

    @classmethod
    def from_values(cls, values: Mapping[str, Any], *, borrow: bool) -> Group:
        forms = [_stored_form(name, to_tensor(name, value, borrow=borrow)) for name, value in values.items()]
        return cls([spec for spec, _ in forms], [tensor for _, tensor in forms])

    @classmethod
    def from_bytes(cls, data: Bytes | Sequence[Bytes], raw_specs: Any) -> Group:
        specs, layouts = check_specs(raw_specs)
        rope = Rope(as_list(data))
        sizes = known_sizes(layouts) or measure(specs, layouts, rope.size, rope.read)
        check_total(specs, sizes, rope.size, rope.read)
        return unpack(specs, layouts, sizes, rope.read(0, rope.size))

    @classmethod
    def merge(cls, groups: Iterable[Group], extra: dict[str, Any] | None = None) -> Group:
        merged = cls([], [], extra or {})
        for group in groups:
            merged.specs.extend(group.specs)
            merged.stored.extend(group.stored)
        return merged

    def pick(self, indices: Sequence[int]) -> Group:
        return Group([self.specs[i] for i in indices], [self.stored[i] for i in indices], self.extra)

    def chunks(self) -> list[memoryview]:
        return [item.wire if isinstance(item, StringTensor) else bytes_of(item) for item in self.stored]

    def string_sizes(self) -> list[int]:
        return [item.nbytes for item in self.stored if isinstance(item, StringTensor)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (b"".join(self.chunks()), self.specs, self.extra)


def _restore(data: bytes, specs: list[Spec], extra: dict[str, Any]) -> Group:
    return Group.merge([Group.from_bytes(data, specs)], extra)


def _stored_form(name: str, tensor: Tensor) -> tuple[Spec, Tensor]:
    """Halves and small integers keep their width, as quantized weights that decode exactly."""
    spec = {"name": name, "shape": list(tensor.shape)}
    if isinstance(tensor, StringTensor):
        return spec | {"dtype": "string"}, tensor
    if tensor.dtype in _DTYPE_NAMES:
        return spec | {"dtype": _DTYPE_NAMES[tensor.dtype]}, tensor
    if tensor.dtype == np.float16:
        halves = {"dtype": "float16", "original_dtype": "float32"}
        return spec | {"dtype": "float32", "quantization": halves}, tensor
    least, code_type = int(np.iinfo(tensor.dtype).min), f"uint{8 * tensor.itemsize}"
    codes = frozen_copy(np.asarray(tensor.view(code_type) ^ -least)) if least else tensor
    whole_numbers = {"dtype": code_type, "min": least, "scale": 1, "original_dtype": "int32"}
    return spec | {"dtype": "int32", "quantization": whole_numbers}, codes


def unpack(
    specs: Sequence[Spec],
    layouts: Sequence[Layout],
    sizes: Sequence[int],
    data: Bytes,
    offsets: Sequence[int] | None = None,
) -> Group:
    """View `data` as tensors. They follow one another, unless `offsets` places them."""
    memory, skew = memoryview(data).toreadonly(), address_of(data)
    group = Group(list(specs), [])
    # Slicing one flat array is several times quicker than making each array from the buffer.
    flats: dict[tuple[np.dtype[Any], int], Array] = {}
    for layout, size, offset in zip(layouts, sizes, offsets or offsets_of(sizes), strict=False):
        dtype = layout.stored_as
        if dtype is None:
            _unpack_strings(group, layout, memory[offset : offset + size])
            continue
        first, phase = divmod(offset, dtype.itemsize)
        if (flat := flats.get((dtype, phase))) is None:
            count = (len(memory) - phase) // dtype.itemsize
            flat = flats[dtype, phase] = np.frombuffer(memory, dtype, count, phase)
        array = flat[first : first + layout.count]
        if len(layout.shape) != 1:
            array = array.reshape(layout.shape)
        aligned = layout.quantized or not (skew + offset) % dtype.alignment
        group.stored.append(array if aligned else frozen_copy(array))
    return group


def _unpack_strings(group: Group, layout: Layout, data: memoryview) -> None:
    index = len(group.stored)
    spec = group.specs[index]
    try:
        if layout.delimited:
            delimiter = spec["delimiter"].encode(errors="replace")
            items = data.tobytes().split(delimiter, layout.count) if layout.count or data else []
            group.stored.append(StringTensor(items, layout.shape))
            group.specs[index] = {k: v for k, v in spec.items() if k not in ("delimiter", "byteLength")}
        else:
            group.stored.append(StringTensor.from_wire(data, layout.shape))
    except ValueError as error:
        raise CorruptModelError(f"weight {quoted(spec['name'])}: {error}") from None
