"""The public face of a running model."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from .._errors import CorruptModelError, OptionError, UsageError
from .._format.artifacts import ModelArtifacts
from .._format.outline import TensorInfo
from .._plugins.format import CustomLayers
from .._text import listing, quoted, shown
from .binding import forks
from .conversion import rank_of
from .errors import UnsupportedModelError
from .preparation import as_graph, check_custom_layers, check_ops, prepare, starting_library
from .runner import Runner

if TYPE_CHECKING:
    from .._handlers.opening import Location
    from .._storage.opening import UrlOrPath
    from .._stored.options import LoadKeywords


class FrozenModel:
    """A graph model or a layers model, ready to run on the CPU. Threads can share it, and it can be pickled.

    Args:
        artifacts: A model from any source.
        allow_ops: Ops to run beyond the allow-list. Name them only for a model that you trust.
        custom_layers: Maps a layer's class name to a function that builds it from ops.

    Raises:
        UnsupportedModelError: It has no topology, or has ops or layers that are refused or unknown.
        CorruptModelError: The topology is malformed, or the weights do not fit it.
        MissingDependencyError: libtensorflow or protobuf is not installed.
    """

    _artifacts: ModelArtifacts | None
    _allow_ops: frozenset[str]
    _runner: Runner | None

    def __init__(
        self,
        artifacts: ModelArtifacts,
        *,
        allow_ops: Iterable[str] = (),
        custom_layers: CustomLayers | None = None,
    ) -> None:
        if not isinstance(artifacts, ModelArtifacts):
            raise OptionError(
                f"FrozenModel takes ModelArtifacts, not {type(artifacts).__name__}; "
                "for a URL, use load_frozen_model"
            )
        self.__setstate__((as_graph(artifacts, custom_layers), check_ops(allow_ops)))
        self._start()

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The signature's inputs, or else the placeholders, in the order that a list must follow."""
        return (self._runner or self._start()).inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """The signature's outputs, or else the nodes that nothing consumes."""
        return (self._runner or self._start()).outputs

    def predict(self, inputs: Any) -> Any:
        """Compute the default outputs. One comes back bare, and several as a dict by key.

        Args:
            inputs: One value, a list of values in the order of `inputs`, or a mapping from keys or
                node names. A value is an array, a `StringTensor`, a scalar or a nested list.

        Returns:
            New numpy arrays, and a `StringTensor` for strings.

        Raises:
            UsageError: A name, shape, dtype or value does not suit the model.
            InferenceError: TensorFlow failed while it ran the model.
        """
        runner = self._runner or self._start()
        if not (keys := runner.output_keys):
            raise UsageError("the model has no default outputs; name some in execute()")
        results = runner.run(*_name_inputs(runner, inputs), keys)
        return results[0] if len(keys) == 1 else dict(zip(keys, results, strict=True))

    @overload
    def execute(self, inputs: Any, outputs: str | None = None) -> Any: ...
    @overload
    def execute(self, inputs: Any, outputs: Sequence[str]) -> list[Any]: ...
    def execute(self, inputs: Any, outputs: str | Sequence[str] | None = None) -> Any:
        """Compute chosen tensors, running only the nodes that they need.

        Args:
            inputs: As for `predict`. A mapping may feed inner nodes too.
            outputs: A key, a node's name or `node:index`, whose value comes back bare, or a list of
                them, whose values come back as a list. By default, what `predict` gives.
        """
        if outputs is None:
            return self.predict(inputs)
        runner = self._runner or self._start()
        if isinstance(outputs, str):
            return runner.run(*_name_inputs(runner, inputs), (outputs,))[0]
        names = tuple(outputs) if isinstance(outputs, Iterable) else (outputs,)
        if not all(isinstance(name, str) for name in names):
            raise OptionError(f"outputs must be a name or a list of names, not {quoted(outputs)}")
        return runner.run(*_name_inputs(runner, inputs), names)

    def close(self) -> None:
        """Free the session and the weights. Calls that are running finish first, and later ones raise."""
        self._artifacts = self._runner = None

    def _start(self) -> Runner:
        if self._artifacts is not None:
            forks.check()
            with self._starting:
                if self._runner is None and (artifacts := self._artifacts) is not None:
                    self._runner = Runner(prepare(artifacts, self._allow_ops))
        runner = self._runner
        if runner is None or self._artifacts is None:
            self.close()
            raise UsageError("the model is closed")
        return runner

    def __enter__(self) -> FrozenModel:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[ModelArtifacts, frozenset[str]]:
        if self._artifacts is None:
            raise UsageError("the model is closed")
        return self._artifacts, self._allow_ops

    def __setstate__(self, state: tuple[ModelArtifacts, frozenset[str]]) -> None:
        # The session waits for the first use: an error while a pool's worker unpickles hangs the pool.
        self._artifacts, self._allow_ops = state
        self._runner = None
        self._starting = threading.Lock()

    def __repr__(self) -> str:
        if (runner := self._runner) is None:
            return f"<FrozenModel: {'closed' if self._artifacts is None else 'not started'}>"
        return f"<FrozenModel: inputs {listing(runner.input_keys)}; outputs {listing(runner.output_keys)}>"


def _name_inputs(runner: Runner, inputs: Any) -> tuple[tuple[str, ...], Sequence[Any]]:
    if isinstance(inputs, Mapping):
        return tuple(inputs), list(inputs.values())
    every, required = runner.input_keys, runner.required_keys
    sole = required or every
    if not isinstance(inputs, list | tuple):
        values: Sequence[Any] = () if inputs is None and not required else (inputs,)
    elif len(sole) == 1 and not _lists_inputs(runner, sole[0], inputs):
        values = (inputs,)
    else:
        values = inputs
    for keys in (every, required):
        if len(values) == len(keys):
            return keys, values
    raise UsageError(f"the model takes {len(every)} inputs ({listing(every)}), but got {len(values)}")


def _lists_inputs(runner: Runner, key: str, items: Sequence[Any]) -> bool:
    """Tell `[x]`, a list of inputs, from `[1.0]` or `[row]`, which is the value of the only one."""
    if not items or len(items) not in (1, len(runner.input_keys)):
        return False
    shape = runner.inputs[0 if len(items) > 1 else runner.input_keys.index(key)].shape
    return bool(getattr(items[0], "shape", ())) if shape is None else rank_of(items[0]) == len(shape)


def load_frozen_model(
    source: Location,
    manifest: UrlOrPath | Literal[False] | None = None,
    *,
    allow_ops: Iterable[str] = (),
    custom_layers: CustomLayers | None = None,
    **options: Unpack[LoadKeywords],
) -> FrozenModel:
    """Load a graph model or a layers model from any URL, ready to run.

    Args:
        source: As for `load`: a `model.json`, its folder, a `.pb` or an IOHandler.
        manifest: The weights manifest of a legacy `.pb`. By default it is `weights_manifest.json` beside
            it, if there is one. False says that the `.pb` holds its own weights.
        allow_ops: Ops to run beyond the allow-list. Name them only for a model that you trust.
        custom_layers: Maps a layer's class name to a function that builds it from ops.
        **options: Those of `load`.

    Example:
        ```python
        with modelstow.load_frozen_model("docs/examples/langid") as model:
            model.predict(["import os"])
        ```
    """
    return load_with_version(source, manifest, allow_ops=allow_ops, custom_layers=custom_layers, **options)[0]


def load_with_version(
    source: Location,
    manifest: UrlOrPath | Literal[False] | None,
    *,
    allow_ops: Iterable[str],
    custom_layers: CustomLayers | None = None,
    **options: Unpack[LoadKeywords],
) -> tuple[FrozenModel, str | None]:
    """Also return the stored version that was loaded."""
    allow_ops, custom_layers = check_ops(allow_ops), check_custom_layers(custom_layers)
    with starting_library():
        from .._verbs.load import load_aligned

        artifacts = load_aligned(source, manifest, **options)
        with naming_model(source):
            return FrozenModel(artifacts, allow_ops=allow_ops, custom_layers=custom_layers), artifacts.version


@contextmanager
def naming_model(source: object) -> Iterator[None]:
    """Put a model's URL on the errors that are about it. They keep their other attributes, such as `ops`."""
    try:
        yield
    except (CorruptModelError, UnsupportedModelError) as error:
        if error.url is None and isinstance(source, str | os.PathLike):
            error.url = shown(os.fspath(source))
            error.args = (f"{error.url}: {error}",)
        raise
