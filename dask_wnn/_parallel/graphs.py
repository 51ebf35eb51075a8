"""Put tasks, and the users' collections that they read, into one Dask graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dask.core import reverse_dict
from dask.optimization import cull
from dask.task_spec import Alias, Task

_MAX_FUSED = 32  # Tasks in one.
_MAX_FUSED_INPUTS = 3  # A task with more gathers work that should stay parallel.


@dataclass(frozen=True, eq=False)
class Node:
    """A key, the graph that defines it, and the nodes whose keys that graph uses.

    ``place``, from 0 to 1, says where along a cluster's threads it is best kept.
    An ``urgent`` task goes ahead of the others there.
    """

    key: Any
    graph: dict
    parents: tuple["Node", ...] = ()
    place: float | None = None
    urgent: bool = False


def assemble(outputs: Sequence[Node]) -> tuple[dict, list[Node]]:
    """Give the graph that computes ``outputs``, and the nodes that read others."""
    nodes: dict[Node, None] = {}
    waiting = list(outputs)
    while waiting:
        node = waiting.pop()
        if node not in nodes:
            nodes[node] = None
            waiting.extend(node.parents)
    parts = {id(node.graph): node.graph for node in nodes}.values()
    whole = {key: task for part in parts for key, task in part.items()}
    graph, inputs = cull(whole, [node.key for node in outputs])
    readers = [node for node in nodes if node.parents]
    fixed = {node.key for node in (*readers, *outputs)}
    _fuse(graph, inputs, [node.key for node in readers], fixed)
    return graph, readers


def _fuse(graph: dict, inputs: dict, readers: list, fixed: set) -> None:
    """Move into each of ``readers`` the tasks that serve it alone.

    One task then reads a partition, takes X and y from it, and uses them. So a
    raw partition is never stored, and X and y cannot come from different readings
    of it, which a lost worker would otherwise allow.
    """
    users = reverse_dict(inputs)
    for reader in readers:
        fused, waiting = {reader}, list(inputs[reader])
        while waiting and len(fused) < _MAX_FUSED:
            key = waiting.pop()
            task = graph.get(key)
            if (
                type(task) in (Task, Alias)
                and key == task.key  # type: ignore[union-attr]
                and key not in fixed
                and key not in fused
                and key not in inputs[key]
                and users[key] <= fused
                and len(inputs[key]) <= _MAX_FUSED_INPUTS
            ):
                fused.add(key)
                waiting.extend(inputs[key])
        if len(fused) > 1:
            graph[reader] = Task.fuse(*map(graph.pop, fused), key=reader)
