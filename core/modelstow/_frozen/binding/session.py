"""A `TF_Session`."""

import weakref
from collections.abc import Callable, Sequence

from ..._format.coercion import Tensor
from ..._native import ffi, lib
from ..errors import InferenceError
from . import forks, tensors
from .config import CONFIG, IN_CALLER
from .graph import Graph, Port
from .library import tf
from .status import call
from .tensors import Pointer

_TENSORS = ffi.typeof("TF_Tensor *[]")
_IN_CALLER = ffi.new("TF_Buffer *", [ffi.from_buffer(IN_CALLER), len(IN_CALLER)])


class Step:
    """What one run feeds, fetches and merely executes.

    With `in_caller`, ops take turns on the calling thread, though each can still use every core.
    """

    def __init__(
        self,
        graph: Graph,
        feeds: Sequence[Port],
        fetches: Sequence[Port],
        targets: Sequence[str] = (),
        *,
        in_caller: bool = False,
    ) -> None:
        self.options = _IN_CALLER if in_caller else ffi.NULL
        self.feeds, self.fetches = (
            ffi.new("TF_Output[]", [(graph.operation(port.node), port.index) for port in ports])
            for ports in (feeds, fetches)
        )
        self.targets = ffi.new("TF_Operation *[]", [graph.operation(node) for node in targets])
        self.dtypes = [port.dtype for port in fetches]


class Session:
    """Safe to run from several threads. It ends with its last reference, so never under a running call."""

    def __init__(self, graph: Graph) -> None:
        forks.claim()
        with ffi.gc(tf.TF_NewSessionOptions(), tf.TF_DeleteSessionOptions) as options:
            call(InferenceError, tf.TF_SetConfig, options, CONFIG, len(CONFIG))
            self._pointer = call(InferenceError, tf.TF_NewSession, graph.pointer, options)
        self._borrowed: list[object] = [graph]
        weakref.finalize(self, _delete, self._pointer, self._borrowed).atexit = False

    def run(self, step: Step, values: Sequence[Tensor]) -> list[Tensor]:
        """Arrays must be contiguous, and of their ports' types."""
        return self._run(step, values, tensors.copy_in)

    def lend(self, step: Step, values: Sequence[Tensor]) -> None:
        """Run a step that keeps its values, without copying them. They must never change."""
        self._borrowed.extend(values)
        self._run(step, values, tensors.borrow)

    def _run(self, step: Step, values: Sequence[Tensor], make: Callable[[Tensor], Pointer]) -> list[Tensor]:
        forks.check()
        fed, fetched = len(step.feeds), len(step.fetches)
        slots = ffi.new(_TENSORS, fed + fetched)
        try:
            for at, value in enumerate(values):
                slots[at] = make(value)
            call(
                _failure,
                tf.TF_SessionRun,
                *(self._pointer, step.options),
                *(step.feeds, slots, fed),
                *(step.fetches, slots + fed, fetched),
                *(step.targets, len(step.targets), ffi.NULL),
            )
            return [tensors.copy_out(slots[at], code) for at, code in enumerate(step.dtypes, fed)]
        finally:
            lib.ms_delete_tensors(slots, fed + fetched)


def _failure(message: str) -> Exception:
    return InferenceError(f"the model failed: {message}")


def _delete(session: Pointer, borrowed: list[object]) -> None:
    if not forks.inherited():
        call(InferenceError, tf.TF_CloseSession, session)
        call(InferenceError, tf.TF_DeleteSession, session)
        borrowed.clear()
