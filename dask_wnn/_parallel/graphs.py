"""Put tasks, and the users' collections that they read, into one Dask graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any

from sklearn import config_context

LAYER = "dask-wnn"


@dataclass(frozen=True, eq=False)
class Node:
    """A result that Dask can compute. It is defined in ``graph``, or by ``call``.

    Attributes
    ----------
    call
        A function and its arguments, which are plain values and other nodes.
    item
        The position of the result, if the key gives a tuple of several.
    place
        Where along a cluster's threads, from 0 to 1, the result is best kept.
    urgent
        Whether the task goes ahead of the others on its worker.
    """

    key: Any
    graph: Mapping | None = None
    call: tuple = ()
    item: int | None = None
    place: float | None = None
    urgent: bool = False

    @property
    def parents(self) -> list[Node]:
        return [value for value in self.call if isinstance(value, Node)]


def run_configured(config: dict, function: Callable, *arguments: Any) -> Any:
    """Call a function under scikit-learn's settings, which belong to one thread."""
    with config_context(**config):
        return function(*arguments)


def walk(outputs: Sequence[Node]) -> list[Node]:
    """List the nodes that ``outputs`` need, and themselves."""
    nodes: dict[Node, None] = {}
    waiting = list(outputs)
    while waiting:
        node = waiting.pop()
        if node not in nodes:
            nodes[node] = None
            waiting.extend(node.parents)
    return list(nodes)


def assemble(nodes: Sequence[Node], config: dict, annotations: dict | None) -> Any:
    """Add a layer for our tasks to the users' graphs, which stay as Dask made them."""
    from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
    from dask.task_spec import DataNode, Task, TaskRef

    def argument(value: Any) -> Any:
        if not isinstance(value, Node):
            return DataNode(None, value)
        result = TaskRef(value.key)
        return result if value.item is None else Task(None, getitem, result, value.item)

    settings = DataNode(None, config)
    tasks = {
        node.key: Task(node.key, run_configured, settings, *map(argument, node.call))
        for node in nodes
        if node.call
    }
    graphs = {id(node.graph): node.graph for node in nodes if not node.call}.values()
    layered = [graph for graph in graphs if isinstance(graph, HighLevelGraph)]
    for graph in graphs:
        if not isinstance(graph, HighLevelGraph):
            tasks.update(graph or {})
    layer = MaterializedLayer(tasks, annotations=annotations)
    return HighLevelGraph.merge(
        *layered, HighLevelGraph({LAYER: layer}, {LAYER: set()})
    )
