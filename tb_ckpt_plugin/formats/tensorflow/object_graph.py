"""The graph of Python objects that a TF2 checkpoint was saved from."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged
from tb_ckpt_plugin.formats.tensorflow import messages
from tb_ckpt_plugin.model import names


class Route(NamedTuple):
    """The attributes that lead to a node, and the place of each among its siblings."""

    names: tuple[str, ...] = ()
    places: tuple[int, ...] = ()


class ObjectGraph:
    """Nodes are numbers, and 0 is the root."""

    def __init__(self, data: bytes, path: str) -> None:
        nodes = messages.parse("ObjectGraph", data, path).nodes
        limits.require(len(nodes), 4 * limits.VARIABLES, f"{path}: the number of objects")
        self.children: list[dict[str, int]] = []
        #: Node -> the key of its variable, and the name that the variable was given.
        self.variables: dict[int, tuple[str, str]] = {}
        #: Optimizer -> its old-style slots, each as (weight, slot name, slot).
        self.slots: dict[int, list[tuple[int, str, int]]] = {}
        text = names.text_of
        for number, node in enumerate(nodes):
            self.children.append({text(c.local_name): c.node_id for c in node.children})
            for attribute in node.attributes:
                if attribute.name == b"VARIABLE_VALUE":
                    self.variables[number] = (
                        text(attribute.checkpoint_key),
                        text(attribute.full_name),
                    )
            if node.slots:
                self.slots[number] = [
                    (s.original, text(s.slot_name), s.node_id) for s in node.slots
                ]
        targets = (target for children in self.children for target in children.values())
        if not nodes or not all(0 <= target < len(nodes) for target in targets):
            raise Damaged(f"{path}: the object graph names an object that it lacks")

    def members(self, node: int, attribute: str) -> dict[str, int]:
        """The items of the list or dict that `node` holds as `attribute`."""
        holder = self.children[node].get(attribute)
        return {} if holder is None else self.children[holder]

    def routes(self, starts: Iterable[int], follow: Callable[[str, int], bool]) -> dict[int, Route]:
        """The shortest route to each node, along the attributes that `follow` accepts."""
        found = dict.fromkeys(starts, Route())
        waiting = deque(found)
        while waiting:
            node = waiting.popleft()
            route = found[node]
            if len(route.names) >= limits.NESTING:
                continue
            for place, (name, child) in enumerate(self.children[node].items()):
                if child not in found and follow(name, child):
                    found[child] = Route((*route.names, name), (*route.places, place))
                    waiting.append(child)
        return found

    def optimizers(self) -> Iterator[int]:
        for node, children in enumerate(self.children):
            counts_steps = any(name in children for name in ("_iterations", "iterations", "iter"))
            has_rate = any(
                name in children for name in ("_learning_rate", "learning_rate", "decay")
            )
            is_keras = counts_steps and (has_rate or "_variables" in children)
            if node and (node in self.slots or is_keras or "beta1_power" in children):
                yield node
