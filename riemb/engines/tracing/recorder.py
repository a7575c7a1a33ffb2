"""Runs a PyTorch function and its backward pass, and records their arithmetic in a graph.

The function runs on real tensors. Beside the memory of each tensor that depends on the inputs lies
an array of graph nodes, one for each entry. Views share it as they share the memory, so reshaping,
slicing and writing in place need no rules. Because autograd itself is recorded, the gradient
follows torch at ties and kinks, and honours `detach` and a custom `autograd.Function`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only

from riemb.engines.tracing.arrays import ARRAY_RULES, LINEAR, each
from riemb.engines.tracing.elementwise import ELEMENTWISE, truncate, where
from riemb.engines.tracing.graph import Graph, Node
from riemb.engines.tracing.solves import SOLVE_RULES

_RULES = ARRAY_RULES | SOLVE_RULES
_READS_A_VALUE = "a tensor's value in Python, as `if` and `.item()` take it"


class Recorder(TorchDispatchMode):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.unsupported: str | None = None  # the first operator that has no rule
        self.calls: list[str] = []  # every operator with its constants, supported or not
        self._graph = graph
        # By memory: the nodes, and a tensor that keeps the memory from being used again.
        self._nodes: dict[int, tuple[np.ndarray, Tensor]] = {}
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import torch's compiler, which takes seconds

    def record(
        self, function: Callable[..., Tensor], examples: Sequence[Tensor], nodes: Sequence[Any]
    ) -> tuple[Node, list[np.ndarray]]:
        """The nodes of the function's value, and of its gradient for each argument."""
        for example, own in zip(examples, nodes, strict=True):
            self._write(example, own)
        with self:
            value, gradients = value_and_gradients(function, examples)
        return self._read(value).item(), [self._read(gradient) for gradient in gradients]

    def record_values(
        self,
        function: Callable[..., list[Tensor]],
        examples: Sequence[Tensor],
        nodes: Sequence[Any],
    ) -> list[np.ndarray]:
        """The nodes of each of the function's results."""
        for example, own in zip(examples, nodes, strict=True):
            self._write(example, own)
        with torch.no_grad(), self:
            results = function(*examples)
        return [self._read(result) for result in results]

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = operator.overloadpacket.__name__.removesuffix("_")
        if torch.Tag.nondeterministic_seeded in operator.tags:
            self._refuse(f"the random operator {operator.overloadpacket}")
        if not any(map(self._varies, tree_leaves((args, kwargs)))):
            return operator(*args, **kwargs)
        self.calls.append(f"{name}{tree_map_only(Tensor, self._describe, (args, kwargs))}")
        if operator.is_view or name in ("_unsafe_view", "squeeze", "unsqueeze", "t", "transpose"):
            return operator(*args, **kwargs)
        if name.endswith("_like") or name.startswith("new_"):
            return operator(*args, **kwargs)

        nodes = None
        if self.unsupported is None:
            nodes = self._apply_rule(name, operator, args, kwargs)
        if nodes is None and self.unsupported is None:
            result = self._decompose(operator, args, kwargs)
            if result is not NotImplemented:
                return result
            first = [*self._decomposing, operator][0].overloadpacket
            self._refuse(
                _READS_A_VALUE if name == "_local_scalar_dense" else f"the operator {first}"
            )
        result = operator(*args, **kwargs)
        results = [part for part in tree_leaves(result) if isinstance(part, Tensor)]
        if nodes is None:
            # Only `calls` is of use from here on, and it needs to know what depends on the inputs.
            nodes = tuple(np.zeros(part.shape) for part in results)
        for part, own in zip(results, nodes if isinstance(nodes, tuple) else [nodes], strict=False):
            self._write(part, own, converted=name in ("_to_copy", "copy"))
        return result

    def _apply_rule(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        """The nodes of an operator's results, or None if it has no rule for these arguments."""
        try:
            if name in LINEAR and operator.namespace == "aten":
                return self._linear(operator, args, kwargs)
            given, options = tree_map_only(Tensor, self._read, (args, kwargs))
            if name in _RULES and operator.namespace == "aten":
                return _RULES[name](*given, **options)
            if name in ELEMENTWISE:
                given = given[:2] if name == "log_sigmoid_backward" else given
                given = tree_map_only((int, float), self._graph.node, given)
                return each(lambda *entries: ELEMENTWISE[name](*entries, **options), *given)
        except (TypeError, IndexError, RuntimeError):
            pass  # a form that the rule does not take, such as an index that varies
        return None

    def _decompose(self, operator: Any, args: Any, kwargs: Any) -> Any:
        """Record the simpler operators that torch says this one is made of."""
        parts = getattr(operator, "impl_aten", None) or decomposition_table.get(operator)
        if operator in self._decomposing:
            return NotImplemented
        self._decomposing.append(operator)
        try:
            with self:
                return (parts or operator.decompose)(*args, **kwargs)
        finally:
            self._decomposing.pop()

    def _linear(self, operator: Any, args: Any, kwargs: Any) -> np.ndarray:
        """Find each entry's share in the result by setting it alone to 1."""
        leaves, structure = tree_flatten((args, kwargs))
        operands = {
            at: self._read(leaf)
            for at, leaf in enumerate(leaves)
            if isinstance(leaf, Tensor) and (leaf.is_floating_point() or self._varies(leaf))
        }

        def tried(one: int = -1, place: Any = None) -> np.ndarray:
            trial = {at: np.zeros(nodes.shape) for at, nodes in operands.items()}
            if one >= 0:
                trial[one][place] = 1
            filled = [
                torch.from_numpy(trial[at]) if at in trial else x for at, x in enumerate(leaves)
            ]
            given, options = structure.unflatten(filled)
            return np.array(operator(*given, **options).tolist())

        base = tried()
        result = base.astype(object)
        for at, nodes in operands.items():
            for place in np.ndindex(nodes.shape):
                shares = tried(at, place) - base
                for target in map(tuple, np.argwhere(shares)):
                    result[target] = result[target] + nodes[place] * float(shares[target])
        return result

    def _refuse(self, what: str) -> None:
        self.unsupported = self.unsupported or what

    def _varies(self, value: Any) -> bool:
        return isinstance(value, Tensor) and _memory(value) in self._nodes

    def _describe(self, tensor: Tensor) -> Any:
        return tuple(tensor.shape) if self._varies(tensor) else tensor.tolist()

    def _read(self, tensor: Tensor) -> np.ndarray:
        if not self._varies(tensor):
            return each(self._graph.node, np.reshape(tensor.tolist(), tensor.shape))
        return np.asarray(self._nodes[_memory(tensor)][0][_places(tensor)], object)

    def _write(self, tensor: Tensor, nodes: Any, converted: bool = False) -> None:
        if not self._varies(tensor):
            # The tensor may be a part of a constant one, whose other entries stay as they are.
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            whole = self._read(tensor.detach().as_strided((size,), (1,), 0))
            self._nodes[_memory(tensor)] = whole, tensor
        nodes = each(self._graph.node, nodes).reshape(tensor.shape)
        if converted and tensor.dtype == torch.bool:
            nodes = each(lambda node: where(node, 1, 0), nodes)
        elif converted and not tensor.is_floating_point():
            nodes = each(truncate, nodes)
        self._nodes[_memory(tensor)][0][_places(tensor).ravel()] = nodes.ravel()


def value_and_gradients(
    function: Callable[..., Tensor], arguments: Sequence[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """The gradient is zero for an argument that the value does not depend on."""
    leaves = [argument.detach().requires_grad_() for argument in arguments]
    value = function(*leaves).reshape(())
    if not value.requires_grad:
        return value, [torch.zeros_like(leaf) for leaf in leaves]
    return value, list(torch.autograd.grad(value, leaves, materialize_grads=True))


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _places(tensor: Tensor) -> np.ndarray:
    """Where each entry lies in the tensor's memory."""
    places = np.full(tensor.shape, tensor.storage_offset())
    for steps, stride in zip(np.indices(tensor.shape, sparse=True), tensor.stride(), strict=True):
        places += steps * stride
    return places
