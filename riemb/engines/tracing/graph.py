"""Arithmetic on single numbers, recorded as a graph and replayed as a straight-line program.

There are few primitives, so that each engine can emit them all. A comparison gives 1 or 0.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

# What each primitive means. An engine supplies the same names for its own kind of number.
PRIMITIVES: dict[str, Callable[..., Any]] = {
    "constant": np.float64,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": np.divide,
    "neg": operator.neg,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "gt": lambda a, b: 1.0 * (a > b),
    "ge": lambda a, b: 1.0 * (a >= b),
    "eq": lambda a, b: 1.0 * (a == b),
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
}


class Program(NamedTuple):
    """Values are numbered: the inputs first, then the result of each step in turn."""

    inputs: int
    steps: tuple[tuple[str, tuple[Any, ...]], ...]  # a primitive, and its operands' numbers
    outputs: tuple[int, ...]

    def is_zero(self, output: int) -> bool:
        """Whether this output is 0 whatever the inputs are."""
        step = self.outputs[output] - self.inputs
        return step >= 0 and self.steps[step] == ("constant", (0.0,))

    def run(self, inputs: Sequence[Any], primitives: Mapping[str, Any] = PRIMITIVES) -> list[Any]:
        values = list(inputs)
        with np.errstate(all="ignore"):
            for name, operands in self.steps:
                given = operands if name == "constant" else [values[at] for at in operands]
                values.append(primitives[name](*given))
        return [values[at] for at in self.outputs]


def _binary(name: str, swapped: bool = False) -> Callable[["Node", Any], "Node"]:
    return lambda a, b: a.graph.apply(name, *((b, a) if swapped else (a, b)))


class Node:
    """One number of a graph. Equal expressions are the same object."""

    def __init__(self, graph: "Graph", name: str, operands: tuple[Any, ...], number: int) -> None:
        self.graph, self.name, self.operands, self.number = graph, name, operands, number
        self.value: float | None = operands[0] if name == "constant" else None

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __gt__, __lt__ = _binary("gt"), _binary("gt", swapped=True)
    __ge__, __le__ = _binary("ge"), _binary("ge", swapped=True)

    def __neg__(self) -> "Node":
        return self.graph.apply("neg", self)

    def __abs__(self) -> "Node":
        return self.graph.apply("abs", self)


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Any, Node] = {}

    def input(self, label: Any) -> Node:
        return self._node("input", (label,))

    def node(self, value: Any) -> Node:
        """A node as it is, and a number as a constant."""
        return value if isinstance(value, Node) else self._node("constant", (float(value),))

    def apply(self, name: str, *operands: Any) -> Node:
        nodes = tuple(map(self.node, operands))
        if all(node.value is not None for node in nodes):
            with np.errstate(all="ignore"):
                return self.node(PRIMITIVES[name](*(np.float64(node.value) for node in nodes)))
        simpler = _simplified(name, *nodes)
        return self._node(name, nodes) if simpler is None else self.node(simpler)

    def program(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> Program:
        """The steps that these outputs need, and no others."""
        needed, waiting = set(inputs), list(outputs)
        while waiting:
            if (node := waiting.pop()) not in needed:
                needed.add(node)
                waiting += [part for part in node.operands if isinstance(part, Node)]
        steps = sorted(needed - set(inputs), key=lambda node: node.number)
        numbers = {node: at for at, node in enumerate([*inputs, *steps])}
        return Program(
            len(inputs),
            tuple((n.name, tuple(numbers.get(part, part) for part in n.operands)) for n in steps),
            tuple(numbers[node] for node in outputs),
        )

    def _node(self, name: str, operands: tuple[Any, ...]) -> Node:
        # A constant goes by its text, because NaN does not equal itself.
        key = (name, repr(operands[0] + 0.0) if name == "constant" else operands)
        if key not in self._nodes:
            self._nodes[key] = Node(self, name, operands, len(self._nodes))
        return self._nodes[key]


def _simplified(name: str, a: Node, b: Any = None, c: Any = None) -> Any:
    """A shorter form of an operation, if there is one. Gradients are full of zeros and ones."""
    if name in ("add", "mul") and a.value is not None:
        return a.graph.apply(name, b, a)
    if name in ("add", "sub") and b.value == 0:
        return a
    if name in ("mul", "div") and b.value in (1, -1):
        return a if b.value == 1 else -a
    if name == "mul" and b.value == 0:
        return 0
    if name == "div" and b.value:
        return a * (1 / b.value)
    if name == "neg" and a.name == "neg":
        return a.operands[0]
    if name == "sub":
        return _simplified_difference(a, b)
    if name == "where":
        if a.value is not None or b is c:
            return c if a.value == 0 else b
        if a.name == "where" and [part.value for part in a.operands[1:]] == [0, 1]:
            return a.graph.apply("where", a.operands[0], c, b)
    return None


def _simplified_difference(a: Node, b: Node) -> Any:
    if a is b:
        return 0
    if a.value == 0:
        return -b
    if a.name == "add" and b in a.operands:
        return a.operands[a.operands[0] is b]
    if a.name == "sub" and a.operands[0] is b:
        return -a.operands[1]
    return None
