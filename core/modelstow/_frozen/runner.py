"""A program in a live session, addressed by the names that callers use."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Any

from .._errors import CorruptModelError, OptionError, UsageError
from .._format.coercion import Tensor
from .._format.outline import TensorInfo
from .._format.strings import StringTensor
from .._text import listing, quoted
from . import dtypes
from .binding import forks
from .binding.graph import Graph, Port
from .binding.library import has_onednn
from .binding.session import Session, Step
from .conversion import convert
from .graph.program import Program

_TENSOR_NAME = re.compile(r"([^:]+)(?::([0-9]{1,9}))?")
_MOST_COMPARED = 5000
_FEW_NODES = 64
"""A graph of up to this many nodes runs on the caller's thread: waking another costs more than it saves."""


@dataclass(frozen=True)
class _Plan:
    step: Step
    feeds: list[Port]
    picks: list[int] | None
    """Each output's place among the fetched values and then the fed ones. None: just those fetched."""
    needs_caution: bool
    """Whether it feeds or fetches a node that only the cautious program is sure to keep."""


class Runner:
    """A TensorFlow session for one program. It plans each set of inputs and outputs once."""

    def __init__(self, program: Program) -> None:
        self._graph = graph = Graph(program.graph_def)
        self._sources, self._placeholders = program.sources, program.placeholders
        signature = program.signature
        self._input_names = signature.inputs
        self._output_names = signature.former_outputs | signature.outputs
        outputs = signature.outputs
        if signature.guessed_outputs:
            outputs = {key: name for key, name in outputs.items() if _is_value(self._port(name))}
        self.outputs = self._describe(outputs)
        needed = self._upstream({info.name.partition(":")[0] for info in self.outputs})
        self.inputs = self._describe(signature.inputs, program.defaults | (program.placeholders - needed))
        self.input_keys = tuple(info.key for info in self.inputs)
        self.required_keys = tuple(info.key for info in self.inputs if not info.optional)
        self.output_keys = tuple(info.key for info in self.outputs)
        self._plans: dict[tuple[tuple[str, ...], tuple[str, ...]], _Plan] = {}
        self._vanishing, self._cautious_program = program.vanishing, program.cautious
        self._cautious_runner: Runner | None = None
        self._starting = threading.Lock()

        self._session = Session(graph)
        if assignments := program.assignments:
            feeds = [port for one in assignments if (port := graph.port(one.placeholder, 0))]
            step = Step(graph, feeds, [], [one.target for one in assignments])
            self._session.lend(step, [one.value for one in assignments])
        if program.initializer:
            self._session.run(Step(graph, [], [], [program.initializer]), [])

    def run(self, keys: tuple[str, ...], values: Sequence[Any], outputs: tuple[str, ...]) -> list[Tensor]:
        if (plan := self._plans.get((keys, outputs))) is None:
            plan = self._plans[keys, outputs] = self._plan(keys, outputs)
        fed = list(map(convert, values, plan.feeds, keys, strict=True))
        if self._cautious_program and (plan.needs_caution or any(0 in tensor.shape for tensor in fed)):
            return self._start_cautious(self._cautious_program).run(keys, fed, outputs)
        if plan.picks is None:
            return self._session.run(plan.step, fed)
        found = (self._session.run(plan.step, fed) if plan.step.dtypes else []) + fed
        return [one if isinstance(one := found[at], StringTensor) else one.copy() for at in plan.picks]

    def _start_cautious(self, make_program: Callable[[], Program]) -> Runner:
        forks.check()
        with self._starting:
            self._cautious_runner = self._cautious_runner or Runner(make_program())
        return self._cautious_runner

    def _plan(self, keys: Sequence[str], outputs: Sequence[str]) -> _Plan:
        feeds = [self._resolve(key, self._input_names, "input") for key in keys]
        if len(set(feeds)) < len(feeds):
            twice = [key for key, port in zip(keys, feeds, strict=True) if feeds.count(port) > 1]
            raise UsageError(f"the inputs {listing(twice)} are the same tensor")
        wanted = [self._resolve(name, self._output_names, "output") for name in outputs]
        # TensorFlow refuses to fetch what is fed.
        fetches = [port for port in dict.fromkeys(wanted) if port not in feeds]
        needed = self._upstream({port.node for port in fetches}, feeds)
        self._check_fed(needed)
        places = {port: at for at, port in enumerate(fetches + feeds)}
        picks = None if wanted and fetches == wanted else [places[port] for port in wanted]
        # oneDNN's ops keep every core busy, so ops that ran side by side would only wait for each other.
        step = Step(self._graph, feeds, fetches, in_caller=len(needed) <= _FEW_NODES or has_onednn())
        return _Plan(step, feeds, picks, any(port.node in self._vanishing for port in places))

    def _check_fed(self, needed: set[str]) -> None:
        if missing := sorted(needed & self._placeholders):
            keys = {info.name: info.key for info in self.inputs}
            raise UsageError(f"missing inputs: {listing(keys.get(f'{node}:0', node) for node in missing)}")

    def _upstream(self, nodes: set[str], feeds: Sequence[Port] = ()) -> set[str]:
        """Add the nodes that these need."""
        fed = {(port.node, port.index) for port in feeds}
        stack = list(nodes)
        while stack:
            for reference in self._sources[stack.pop()]:
                node, _, index = reference.removeprefix("^").partition(":")
                if node not in nodes and (node, int(index or 0)) not in fed:
                    nodes.add(node)
                    stack.append(node)
        return nodes

    def _port(self, name: str) -> Port | None:
        match = _TENSOR_NAME.fullmatch(name)
        return self._graph.port(match[1], int(match[2] or 0)) if match and match[1] in self._sources else None

    def _resolve(self, name: str, keys: Mapping[str, str], side: str) -> Port:
        if not isinstance(name, str):
            raise OptionError(f"an {side}'s name must be a str, not {quoted(name)}")
        if (port := self._port(keys.get(name, name))) is None:
            known = self.input_keys if side == "input" else self.output_keys
            close = get_close_matches(name[:200], [*known, *islice(self._sources, _MOST_COMPARED)], 1)
            raise UsageError(
                f"the model has no {side} or tensor {quoted(name)}; its {side}s are {listing(known)}"
                + (f"; did you mean {quoted(close[0])}?" if close else "")
            )
        if not _is_value(port):
            raise UsageError(
                f"{quoted(name)} is of type {dtypes.name_of(port.dtype)}, which numpy cannot hold"
            )
        return port

    def _describe(
        self, names: Mapping[str, str], optional: frozenset[str] = frozenset()
    ) -> tuple[TensorInfo, ...]:
        infos = []
        for key, name in names.items():
            if (port := self._port(name)) is None:
                raise CorruptModelError(f"the signature names {quoted(name)}, which is not a tensor")
            dtype = dtypes.name_of(port.dtype)
            infos.append(
                TensorInfo(key, f"{port.node}:{port.index}", dtype, port.shape, port.node in optional)
            )
        return tuple(infos)


def _is_value(port: Port | None) -> bool:
    return port is not None and (port.dtype == dtypes.STRING or port.dtype in dtypes.NUMPY)
