"""Finds the tensors and plain values in whatever was saved, and the path to each."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.pytorch import arrays, objects, tensors
from tb_ckpt_plugin.formats.pytorch.pickles import step_limit
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance, as_dict
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.model.variable import Variable

_PLAIN = (str, int, float, bytes, type(None), Global)


class Location(NamedTuple):
    #: The keys, positions and attributes that lead here. A module's dotted name is one part.
    parts: tuple[str, ...] = ()
    #: The last part names something in a module, so the next follows it after a dot.
    dotted: bool = False
    #: Inside an object of an unknown class, where references may form cycles.
    in_unknown_class: bool = False
    #: Held by a module, but not part of its state dict.
    outside_state_dict: bool = False
    #: Plain values here are worth showing.
    shown: bool = True

    def child(self, name: str, *, of_module: bool = False) -> Location:
        if of_module and self.dotted:
            parts = (*self.parts[:-1], f"{self.parts[-1]}.{name}")
        else:
            parts = (*self.parts, name)
        return Location(
            parts,
            of_module,
            self.in_unknown_class,
            self.outside_state_dict,
            self.shown and not of_module,
        )

    @property
    def key(self) -> str:
        return "/".join(self.parts)


class Leaf(NamedTuple):
    place: Location
    variable: Variable
    #: The pickle's object, by which a whole pickled optimizer refers to it.
    node: object


class Tree:
    """Plain containers and modules are walked first and in order, so that a tensor gets the name
    that a state dict would give it. Other objects follow, and add only what was not yet found."""

    def __init__(self, saved: Saved) -> None:
        self.leaves: list[Leaf] = []
        self.values: dict[str, object] = {}
        #: The state dicts of optimizers.
        self.optimizers: list[tuple[Location, dict[Any, Any]]] = []
        self._path = saved.file.path
        self._tensors = tensors.Tensors(saved)
        self._seen: set[int] = set()
        self._open: set[int] = set()
        self._later: deque[tuple[Location, object]] = deque()
        self._steps = self._name_bytes = 0
        self._most_steps = step_limit(saved.file.size)
        self._visit(Location(), saved.root, 0)
        # Freezing turns all weights into constants. Otherwise these are only part of the code.
        constants = Location(("constants",), outside_state_dict=bool(self.leaves), shown=False)
        self._later.append((constants, saved.constants))
        while self._later:
            place, node = self._later.popleft()
            self._visit(place._replace(in_unknown_class=True), node, 0)

    def _count(self, steps: int, place: Location) -> None:
        self._steps += steps
        self._name_bytes += sum(map(len, place.parts)) + 8 * len(place.parts)
        if self._steps > self._most_steps or self._name_bytes > limits.NAME_BYTES:
            limits.require(self._steps, self._most_steps, f"{self._path}: the number of objects")
            limits.require(self._name_bytes, limits.NAME_BYTES, f"{self._path}: the names' size")

    def _visit(self, place: Location, node: object, depth: int) -> None:
        # Anything but a plain value costs about as much as ten instructions of a pickle.
        self._count(2 if isinstance(node, _PLAIN) else 10, place)
        if isinstance(node, _PLAIN):
            return self._note(place, node)
        identity = id(node)
        if identity in self._open or (place.in_unknown_class and identity in self._seen):
            return None
        inner, trainable = tensors.unwrap(node)
        if tensors.is_tensor(inner):
            self._seen.add(identity)
            return self._add(place, node, inner, trainable)
        if isinstance(inner, Instance) and (number := arrays.scalar(inner)) is not None:
            return self._note(place, number)
        is_known = (
            not isinstance(node, Instance)
            or node.kind in objects.COLLECTIONS
            or objects.module_attributes(node) is not None
        )
        if depth and not (is_known and (depth < limits.NESTING or not place.in_unknown_class)):
            return self._later.append((place, node))
        limits.require(depth, limits.NESTING, f"{self._path}: the nesting of its containers")
        self._seen.add(identity)
        self._open.add(identity)
        for child_place, child in self._children(place, inner):
            self._visit(child_place, child, depth + 1)
        self._open.remove(identity)
        return None

    def _note(self, place: Location, value: object) -> None:
        if place.shown and place.parts:
            self.values[place.key] = value

    def _add(self, place: Location, node: object, tensor: object, trainable: bool | None) -> None:
        limits.require(len(self.leaves) + 1, limits.VARIABLES, f"{self._path}: the variable count")
        place = place if place.parts else place.child("tensor")
        variable = self._tensors.variable(place.key, tensor, trainable)
        self.leaves.append(Leaf(place, variable, node))
        match tensor:  # The integers of a quantized tensor mean nothing without these.
            case Instance(args=(_, _, _, _, (Global(), scale, zero_point, *_), *_)):
                for name, part in (("scale", scale), ("zero_point", zero_point)):
                    beside = place.child(name)._replace(shown=True)
                    self._later.append((beside, part))
                    if tensors.is_number(part):  # As a detail alone, it would not be compared.
                        self._add(beside, part, part, None)

    def _children(self, place: Location, node: object) -> Iterator[tuple[Location, object]]:
        if isinstance(node, dict):
            yield from self._items(place, node)
        elif isinstance(node, list | tuple):
            self._count(len(node), place)
            if all(isinstance(item, _PLAIN) for item in node):
                self._note(place, node)
            else:
                yield from _numbered(place, node)
        elif isinstance(node, Instance):
            attributes = objects.module_attributes(node)
            if attributes is None:
                yield from self._object_children(place, node)
            else:
                yield from self._module_children(place, attributes)

    def _items(self, place: Location, items: dict[Any, Any]) -> Iterator[tuple[Location, object]]:
        if len(items) > limits.DETAILS and place.parts:
            self._count(len(items), place)
            if all(isinstance(value, _PLAIN) for value in items.values()):  # A vocabulary, say.
                return self._note(place, f"{len(items):,} items")
        if "param_groups" in items and isinstance(items.get("state"), dict | Instance):
            self.optimizers.append((place, items))
            state = as_dict(items["state"])
            self._count(len(state), place)
            for key, label in self.state_labels(items).items():
                yield place.child("state").child(label)._replace(shown=False), state[key]
            items = {name: value for name, value in items.items() if name != "state"}
        for name, value in items.items():
            yield place.child(_label(name)), value
        return None

    @staticmethod
    def state_labels(optimizer: dict[Any, Any]) -> dict[Any, str]:
        """What each key of its state is called. An optimizer pickled whole has tensors as keys."""
        keys = enumerate(as_dict(optimizer["state"]))
        return {key: _label(key if isinstance(key, int | str) else n) for n, key in keys}

    def _module_children(
        self, place: Location, attributes: dict[Any, Any]
    ) -> Iterator[tuple[Location, object]]:
        unsaved = attributes.get("_non_persistent_buffers_set")
        unsaved = unsaved.args[0] if isinstance(unsaved, Instance) and unsaved.args else unsaved
        unsaved = unsaved if isinstance(unsaved, list) else []
        self._count(len(attributes) + len(unsaved), place)
        unsaved_names = {name for name in unsaved if isinstance(name, str)}
        groups = ("_parameters", "_buffers", "_modules")
        scripted = "_modules" not in attributes
        for members in (attributes,) if scripted else (attributes.get(name) for name in groups):
            for name, value in as_dict(members).items():
                child = place.child(_label(name), of_module=True)
                yield (
                    child._replace(
                        outside_state_dict=place.outside_state_dict or name in unsaved_names
                    ),
                    value,
                )
        for name, value in attributes.items():
            if not (scripted or name in groups or isinstance(value, _PLAIN) or not value):
                child = place.child(_label(name), of_module=True)
                self._later.append((child._replace(outside_state_dict=True), value))

    def _object_children(
        self, place: Location, made: Instance
    ) -> Iterator[tuple[Location, object]]:
        if made.module.startswith("omegaconf"):  # Hydra wraps every setting in a node.
            yield place, made.attributes.get("_content", made.attributes.get("_val"))
            return
        if summary := objects.summary(made):
            yield from self._items(place, summary.parts)
            if summary.text is not None:
                self._note(place, summary.text)
            return
        yield from self._items(place, made.items)
        yield from _numbered(place, made.elements)
        hidden = place._replace(shown=False)
        yield from _numbered(hidden, made.args)
        if made.kind not in objects.COLLECTIONS:
            if not (made.items or made.elements):
                simple = len(made.args) == 1 and isinstance(made.args[0], str | int | tuple | list)
                self._note(place, details.describe(made.args[0]) if simple else made)
            # An object saved by itself, such as a dataclass, takes the place of the usual dict.
            yield hidden if place.parts else place, made.state


def _numbered(place: Location, items: Iterable[object]) -> Iterator[tuple[Location, object]]:
    return ((place.child(str(number)), item) for number, item in enumerate(items))


def _label(key: object) -> str:
    return documents.valid_text(key) if isinstance(key, str) else details.describe(key)
