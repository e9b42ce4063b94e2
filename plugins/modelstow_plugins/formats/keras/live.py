"""A Keras model in memory, as the graph that TensorFlow traces from it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import modelstow
from modelstow.plugin import Imported, listing

from .._tensorflow import tf
from .._tensorflow.freezing import Variable, frozen_model, node_of
from .as_layers import layers_model_of

import keras  # isort: skip (TensorFlow goes first, to be quiet and to fail clearly)


def adopt_file(path: Path) -> Imported:
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (TypeError, ValueError) as error:
        if not (unknown := set(re.findall(r"Could not locate (?:class|function) '(\w+)'", str(error)))):
            return Imported(layers_model_of(path))  # Keras fails on some files of its earlier releases.
        raise modelstow.UnsupportedModelError(
            f"Keras does not know {listing(unknown)}; import the module that registers it first, load the "
            "model yourself and convert that, or say what it computes in custom_layers",
            unknown,
        ) from error
    return adopt(model)


def adopt(model: keras.Model) -> Imported:
    if any(getattr(layer, "stateful", False) for layer in _layers_in(model)):
        return Imported(_as_layers(model))  # Its states become inputs and outputs, which Keras cannot take.
    caller = _Caller(model)
    can_be_traced = keras.backend.backend() == "tensorflow" and not _is_traced_wrongly(model, caller.specs)
    return Imported(_traced(model, caller) if can_be_traced else _as_layers(model), caller.run)


def _layers_in(layer: keras.Layer) -> Iterator[keras.Layer]:
    yield layer
    for inner in getattr(layer, "layers", ()):
        yield from _layers_in(inner)


class _Caller:
    """Calls a model with its inputs in a flat list or by key, however it nests them."""

    def __init__(self, model: keras.Model) -> None:
        self._model, self._structure = model, _input_specs(model)
        self.specs = keras.tree.flatten(self._structure)
        self.input_keys = _keys(self._structure, [spec.name for spec in self.specs], "input")

    def call(self, *inputs: Any) -> Any:
        return self._model(keras.tree.pack_sequence_as(self._structure, inputs), training=False)

    def output_keys(self, results: Any) -> list[str]:
        model = self._model
        names = (
            [model.layers[-1].name]
            if isinstance(model, keras.Sequential)
            else getattr(model, "output_names", ())
        )
        return _keys(results, names, "output")

    def run(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """It does not use the traced graph, so that a fault of tracing shows as a difference."""
        pairs = zip(given.values(), self.specs, strict=True)
        inputs = [keras.ops.convert_to_tensor(value, spec.dtype.name) for value, spec in pairs]
        results = self.call(*inputs)
        arrays = map(keras.ops.convert_to_numpy, tf.nest.flatten(results))
        return dict(zip(self.output_keys(results), arrays, strict=True))


def _traced(model: keras.Model, caller: _Caller) -> modelstow.ModelArtifacts:
    traced = tf.function(caller.call).get_concrete_function(*caller.specs)
    output_keys = caller.output_keys(traced.structured_outputs)
    inputs = dict(zip(caller.input_keys, (tensor.name for tensor in traced.inputs), strict=False))
    outputs = dict(zip(output_keys, (tensor.name for tensor in traced.outputs), strict=True))
    is_by_name = isinstance(traced.structured_outputs, Mapping)
    return frozen_model(traced.graph.as_graph_def(), _captured(model, traced), inputs, outputs).replace(
        generated_by=f"keras {keras.__version__}",
        user_defined_metadata={"structuredOutputKeys": output_keys} if is_by_name else None,
    )


def _is_traced_wrongly(model: keras.Model, specs: Sequence[Any]) -> bool:
    """Traced with a free number of steps, TimeDistributed takes as many steps as the batch has rows."""
    has_free_steps = any(None in spec.shape.as_list()[1:2] for spec in specs)
    return has_free_steps and any(isinstance(one, keras.layers.TimeDistributed) for one in _layers_in(model))


def _as_layers(model: keras.Model) -> modelstow.ModelArtifacts:
    """modelstow then builds the layers itself, as it does for a layers model."""
    with TemporaryDirectory(prefix="modelstow-") as folder:
        model.save(path := Path(folder, "model.keras"))
        return layers_model_of(path)


def _input_specs(model: keras.Model) -> Any:
    """Nested as the model takes them. The batch may have any size, even if it had a fixed one."""
    if not model.built:
        raise modelstow.UsageError("the Keras model is not built; call it on an input first")
    if getattr(model, "inputs", None):
        given = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
        return keras.tree.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype, x.name), given)
    if (shapes := (model.get_build_config() or {}).get("input_shape")) is None:
        raise modelstow.UsageError(
            "the Keras model does not tell its inputs; wrap it, as in keras.Model(x, model(x)) "
            "with x = keras.Input(...)"
        )
    return keras.tree.map_shape_structure(
        lambda shape: tf.TensorSpec((None, *shape[1:]), model.input_dtype), shapes
    )


def _keys(structure: Any, names: Sequence[str | None], side: str) -> list[str]:
    """The keys of a dict, or else the layers' names, with a number added to one that is taken."""
    leaves = tf.nest.flatten(structure)
    if isinstance(structure, Mapping) and len(structure) == len(leaves):
        return sorted(structure)
    keys: list[str] = []
    for name in names if len(names) == len(leaves) else [None] * len(leaves):
        key, repeats = name or side, 0
        while key in keys:
            repeats += 1
            key = f"{name or side}_{repeats}"
        keys.append(key)
    return keys


def _captured(model: keras.Model, traced: Any) -> dict[str, Variable]:
    """What the traced function takes from outside: variables, and tensors that were computed before."""
    paths = {id(variable.value): variable.path for variable in model.variables}
    by_handle = {id(variable.handle): variable for variable in traced.variables}
    captured = {}
    for outer, inner in traced.graph.captures:
        if (variable := by_handle.get(id(outer))) is not None:
            name = re.sub(
                r"^[^A-Za-z0-9.]|[^\w./-]",
                ".",
                paths.get(id(variable), node_of(variable.name)),
                flags=re.ASCII,
            )
            captured[node_of(inner.name)] = Variable(name, variable.numpy())
        elif outer.dtype != tf.resource:
            captured[node_of(inner.name)] = Variable("constant", outer.numpy())
    return captured
