"""Build an ONNX graph by writing arithmetic on its tensors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

# A graph asks for the oldest operator sets that it can. Each operator in use keeps its
# signature in all later ones, so the graph can be merged into a newer one.
_OPSET, _NEWER = 13, {"RegexFullMatch": 20, "StringSplit": 20}
_ML_DOMAIN, _ML_OPSET, _ML_OPERATORS = "ai.onnx.ml", 2, {"LabelEncoder"}

STRING = np.dtype(object)
Shape = Sequence[int | str]


def _binary(operator: str, dtype: Any = None, reflected: bool = False) -> Any:
    def method(self: Tensor, other: Any) -> Tensor:
        pair = (other, self) if reflected else (self, other)
        return self.graph.node(operator, [*map(self.like, pair)], dtype or self.dtype)

    return method


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. A constant that it meets takes its type."""

    graph: Graph
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # Lets an array on the left defer to this.

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __matmul__ = _binary("MatMul")
    __lt__, __le__ = _binary("Less", bool), _binary("LessOrEqual", bool)
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __and__ = _binary("And")
    equals, at_least, at_most = _binary("Equal", bool), _binary("Max"), _binary("Min")

    def __floordiv__(self, divisor: float) -> Tensor:
        return (self / divisor).apply("Floor")

    def __mod__(self, divisor: float) -> Tensor:
        return self - self // divisor * divisor

    def __abs__(self) -> Tensor:
        return self.apply("Abs")

    def like(self, value: Any) -> Tensor:
        """Give a constant as a tensor of this one's type."""
        if isinstance(value, Tensor):
            return value
        return self.graph.constant(value, self.dtype)

    def apply(
        self, operator: str, *others: Tensor, dtype: Any = None, **attributes: Any
    ) -> Tensor:
        """Give an operator's result, which has this type unless ``dtype`` is given."""
        dtype = self.dtype if dtype is None else dtype
        return self.graph.node(operator, [self, *others], dtype, **attributes)

    def along(self, operator: str, *integers: int) -> Tensor:
        """Apply an operator whose second input lists axes or sizes."""
        return self.apply(operator, self.graph.constant(integers, np.int64))

    def astype(self, dtype: Any) -> Tensor:
        if self.dtype == dtype:
            return self
        return self.apply("Cast", dtype=dtype, to=_element_type(dtype))

    def clip(self, low: Any, high: Any) -> Tensor:
        return self.at_least(low).at_most(high)

    def is_nan(self) -> Tensor:
        return self.apply("IsNaN", dtype=bool)

    def keep(self, condition: Tensor, otherwise: Any) -> Tensor:
        """Give this where the condition holds, and ``otherwise`` elsewhere."""
        return condition.apply("Where", self, self.like(otherwise), dtype=self.dtype)

    def replace(self, condition: Tensor, value: Any) -> Tensor:
        """Give ``value`` where the condition holds, and this elsewhere."""
        return self.like(value).keep(condition, self)

    def take(self, places: Any, axis: int = 1) -> Tensor:
        return self.apply("Gather", self.graph.constant(places, np.int64), axis=axis)

    def look_up(self, table: np.ndarray) -> Tensor:
        """Give the table's rows at these indices."""
        return self.graph.constant(table).apply("Gather", self, axis=0)

    def argmax(self, keepdims: bool) -> Tensor:
        return self.apply("ArgMax", dtype=np.int64, axis=1, keepdims=int(keepdims))

    def sort(self, size: int, axis: int) -> Tensor:
        """Sort an axis of the given size."""
        inputs = [self, self.graph.constant([size], np.int64)]
        return self.graph.node("TopK", inputs, self.dtype, 2, axis=axis, largest=0)

    def rank_in(self, ordered: np.ndarray) -> Tensor:
        """Count the sorted values that are at most this, by bisection."""
        n_steps = max(len(ordered).bit_length(), 1)
        padded = np.full(2**n_steps, np.nan)  # Which is at most nothing.
        padded[1 : len(ordered) + 1] = ordered
        table, passed = self.like(padded), self.graph.constant(0, np.int64)
        for power in reversed(range(n_steps)):
            further = passed + 2**power
            passed = further.keep(table.apply("Gather", further) <= self, passed)
        return passed

    def refuse(self, message: str) -> Tensor:
        """Give zeros for these integers, or fail the run if any is not zero.

        ONNX has no assertions. But an index out of range is an error, and runtimes
        report the name of the node at fault.
        """
        zero = self.graph.constant([0], np.int64)
        return zero.apply("Gather", self, name=self.graph.reserve(message))


def join(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    """Concatenate tensors."""
    first, *rest = parts
    return first.apply("Concat", *rest, axis=axis) if rest else first


def side_by_side(columns: Sequence[Tensor]) -> Tensor:
    """Make a (rows, columns) matrix of vectors."""
    return join(columns, 0).along("Reshape", len(columns), -1).apply("Transpose")


class Graph:
    """The nodes added so far. Inputs come first, so that they get their own names.

    Other tensors are named by ``prefix`` and a number. A last underscore keeps those
    names apart if a larger graph appends digits to them.
    """

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._inputs: list = []
        self._nodes: list = []
        self._constants: dict[tuple, Tensor] = {}
        self._initializers: list = []
        self._names: set[str] = set()
        self._numbers = count()

    def reserve(self, name: str) -> str:
        """Give the name, with underscores added if it is taken."""
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def _fresh(self, dtype: Any) -> Tensor:
        name = self.reserve(f"{self._prefix}_{next(self._numbers)}_")
        return Tensor(self, name, np.dtype(dtype))

    def input(self, name: str, dtype: Any, shape: Shape, doc: str = "") -> Tensor:
        name, element = self.reserve(name), _element_type(dtype)
        self._inputs.append(helper.make_tensor_value_info(name, element, shape, doc))
        return Tensor(self, name, np.dtype(dtype))

    def constant(self, value: Any, dtype: Any = None) -> Tensor:
        array = np.asarray(value, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if array.dtype == STRING:
            key = array.dtype, array.shape, repr(array.tolist()).encode()
        if key not in self._constants:
            self._constants[key] = tensor = self._fresh(array.dtype)
            self._initializers.append(numpy_helper.from_array(array, tensor.name))
        return self._constants[key]

    def node(
        self,
        operator: str,
        inputs: Iterable[Tensor],
        dtype: Any,
        n_outputs: int = 1,
        **attributes: Any,
    ) -> Tensor:
        """Add an operator, and give its first output."""
        outputs = [self._fresh(dtype) for _ in range(n_outputs)]
        names = [each.name for each in inputs], [each.name for each in outputs]
        domain = _ML_DOMAIN if operator in _ML_OPERATORS else None
        attributes = {"name": outputs[0].name, "domain": domain} | attributes
        self._nodes.append(helper.make_node(operator, *names, **attributes))
        return outputs[0]

    def finish(self, outputs: dict[str, tuple[Tensor, Shape]]) -> ModelProto:
        """Give the model that has these outputs, without what they do not need."""
        described = []
        for name, (tensor, shape) in outputs.items():
            name, element = self.reserve(name), _element_type(tensor.dtype)
            self._nodes.append(
                helper.make_node("Identity", [tensor.name], [name], name)
            )
            described.append(helper.make_tensor_value_info(name, element, shape))
        needed, nodes = {each.name for each in described}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [each for each in self._initializers if each.name in needed]
        graph = helper.make_graph(
            nodes[::-1], "dask_wnn", self._inputs, described, constants
        )
        operators = {node.op_type for node in nodes}
        version = max(_NEWER.get(operator, _OPSET) for operator in operators)
        opsets = [helper.make_opsetid("", version)]
        if operators & _ML_OPERATORS:
            opsets.append(helper.make_opsetid(_ML_DOMAIN, _ML_OPSET))
        return helper.make_model_gen_version(
            graph, opset_imports=opsets, producer_name="dask_wnn"
        )


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
