"""Reads a pickle as data. A name in it stays a name, and a call stays a record of that call.

`pickle.Unpickler` will not do even with stand-ins for classes: a few bytes can make it allocate
gigabytes, or hash a nested tuple until the process hangs or its stack overflows.
"""

from __future__ import annotations

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, cast

from tb_ckpt_plugin.core import limits
from tb_ckpt_plugin.core.errors import CheckpointError, Damaged, Incomplete
from tb_ckpt_plugin.formats import details


@dataclass(frozen=True, slots=True)
class Global:
    """A class or function, by name."""

    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    """What calling `maker` would have given, and all that the pickle then did to it."""

    maker: object
    args: tuple[Any, ...]
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    elements: list[Any] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.maker.name if isinstance(self.maker, Global) else "object"

    @property
    def module(self) -> str:
        return self.maker.module if isinstance(self.maker, Global) else ""

    @property
    def attributes(self) -> dict[Any, Any]:
        # A class with __slots__ has a pair: its dict, and its slots.
        parts = self.state if isinstance(self.state, tuple) else (self.state,)
        dicts = [part for part in map(as_dict, parts[:2]) if part]
        return dicts[0] | dicts[1] if len(dicts) == 2 else dicts[0] if dicts else {}

    def __str__(self) -> str:
        return f"<{self.kind}>"


@dataclass(eq=False, repr=False, slots=True)
class Persistent:
    """A reference to something outside the pickle."""

    record: Any

    def __str__(self) -> str:
        return "<storage>"


@dataclass(eq=False, repr=False, slots=True)
class _UnhashedKey:
    """A dict key that could be costly to hash."""

    text: str

    def __str__(self) -> str:
        return self.text


def as_dict(value: object) -> dict[Any, Any]:
    """The items of a dict or of one of its subclasses; none for anything else."""
    if isinstance(value, Instance):
        return value.items
    return value if isinstance(value, dict) else {}


class _Metered:
    """What pickletools reads from: it asks for any length that the pickle claims."""

    def __init__(self, stream: IO[bytes], size: int, where: str) -> None:
        self._stream, self._size, self._where = stream, size, where
        self._position = stream.tell()
        self._end = min(size, self._position + limits.HEADER_BYTES)

    def read(self, count: int) -> bytes:
        self._position += count
        if self._position > self._end:
            if self._position > self._size:
                raise Incomplete(f"{self._where} is cut short: its pickle does not end")
            limits.require(self._position, limits.HEADER_BYTES, f"{self._where}: a pickle's size")
        return self._stream.read(count)

    def readline(self) -> bytes:
        line = self._stream.readline(max(0, self._end - self._position))
        self._position += len(line)
        return line if line.endswith(b"\n") else line + self.read(1)


class Loaded(NamedTuple):
    value: Any
    #: Every reference to something outside the pickle.
    references: list[Persistent]


_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
}


def load(stream: IO[bytes], size: int, where: str) -> Loaded:
    """The pickle at the position of `stream`, which has `size` bytes in all."""
    machine = _Machine()
    instructions = pickletools.genops(cast(IO[bytes], _Metered(stream, size, where)))
    try:
        for count, (opcode, argument, _) in enumerate(instructions, 1):
            if count > limits.PICKLE_STEPS:
                limits.require(count, limits.PICKLE_STEPS, f"{where}: a pickle's length")
            machine.run(opcode.name, argument)
        (value,) = machine.stack
        if machine.below:
            raise ValueError("an unclosed mark")
    except CheckpointError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise Damaged(f"{where} holds a malformed pickle near byte {stream.tell():,}") from None
    return Loaded(value, machine.references)


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        #: The stacks under each open mark.
        self.below: list[list[Any]] = []
        self.references: list[Persistent] = []
        self._memo: dict[int, Any] = {}

    def _marked(self) -> list[Any]:
        marked, self.stack = self.stack, self.below.pop()
        return marked

    def _popped(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def run(self, opcode: str, argument: Any) -> None:
        # In order of frequency.
        if opcode in _LITERALS:
            self.stack.append(argument)
        elif opcode in ("BINPUT", "LONG_BINPUT", "PUT"):
            self._memo[_small(argument)] = self.stack[-1]
        elif opcode in ("BINGET", "LONG_BINGET", "GET"):
            self.stack.append(self._memo[argument])
        elif opcode == "MARK":
            self.below.append(self.stack)
            self.stack = []
        elif not self._change(opcode):
            made = self._make(opcode, argument)
            self.stack.append(made)

    def _change(self, opcode: str) -> bool:
        """Run `opcode` if it is one of those that make no new value."""
        match opcode:
            case "MEMOIZE":
                self._memo[len(self._memo)] = self.stack[-1]
            case "SETITEM" | "SETITEMS":
                pairs = _pairs(self._popped(2) if opcode == "SETITEM" else self._marked())
                target = self.stack[-1]
                (target.items if isinstance(target, Instance) else target).update(pairs)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                elements = self._popped(1) if opcode == "APPEND" else self._marked()
                target = self.stack[-1]
                (target.elements if isinstance(target, Instance) else target).extend(elements)
            case "BUILD":
                state = self.stack.pop()
                if not isinstance(self.stack[-1], Instance):
                    raise TypeError("state for what is not an object")
                self.stack[-1].state = state
            case "POP" if self.stack:
                self.stack.pop()
            case "POP" | "POP_MARK":
                self._marked()
            case _:
                return opcode in ("PROTO", "FRAME", "STOP")
        return True

    def _make(self, opcode: str, argument: Any) -> object:
        if opcode in _CONSTANTS:
            return _CONSTANTS[opcode]
        if opcode in _TUPLE_SIZES:
            return tuple(self._popped(_TUPLE_SIZES[opcode]))
        match opcode:
            case "TUPLE":
                return tuple(self._marked())
            case "REDUCE" | "NEWOBJ":
                return _instance(*self._popped(2))
            case "BINPERSID" | "PERSID":
                self.references.append(Persistent(argument or self.stack.pop()))
                return self.references[-1]
            case "EMPTY_DICT":
                return {}
            case "EMPTY_LIST" | "EMPTY_SET":
                return []
            case "LIST" | "FROZENSET":
                return self._marked()
            case "DICT":
                return _pairs(self._marked())
            case "GLOBAL":
                return Global(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                module, name = self._popped(2)
                if type(module) is type(name) is str:
                    return Global(module, name)
            case "NEWOBJ_EX":
                maker, args, keywords = self._popped(3)
                return _instance(maker, (*args[:100], keywords))
            case "OBJ":
                maker, *args = self._marked()
                return _instance(maker, tuple(args))
            case "INST":
                return _instance(Global(*argument.split(" ", 1)), tuple(self._marked()))
            case "BYTEARRAY8":
                return bytes(argument)
            case "EXT1" | "EXT2" | "EXT4":
                return Global("copyreg", f"extension {argument}")
            case "DUP":
                return self.stack[-1]
        raise ValueError(opcode)


def _small(number: int) -> int:
    if not 0 <= number < 1 << 32:
        raise ValueError("an impossible position in the memo")
    return number


def _pairs(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(map(_key, flat[::2]), flat[1::2], strict=True))


def _key(key: object) -> object:
    if isinstance(key, tuple | list) or (isinstance(key, int) and key.bit_length() > 64):
        return _UnhashedKey(details.describe(key))
    return key


def _instance(maker: object, args: object) -> Instance:
    if not isinstance(args, tuple):
        raise TypeError("arguments that are not a tuple")
    made = Instance(maker, args)
    if made.kind == "_reconstructor" and args:  # How protocols 0 and 1 make any object.
        made.maker, made.args = args[0], args[2:3]
    # Python 2 gave an OrderedDict its items as a list of pairs.
    if made.kind == "OrderedDict" and len(made.args) == 1 and isinstance(made.args[0], list):
        pairs = made.args[0]
        made.items, made.args = {_key(key): value for key, value in pairs}, ()
        pairs.clear()  # Or a pickle could have one long list copied over and over.
    return made
