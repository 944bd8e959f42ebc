"""Reads a pickle as data. A name in it stays a name, and a call stays a record of that call.

`pickle.Unpickler` will not do even with stand-ins for classes: a few bytes can make it allocate
gigabytes, or hash a nested tuple until the process hangs or its stack overflows.
"""

from __future__ import annotations

import io
import pickletools
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import Damaged, Incomplete, TooLarge
from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.formats.pytorch.records import Global, Instance, Persistent


@dataclass(eq=False, repr=False, slots=True)
class _UnhashedKey:
    """A dict key that could be costly to hash."""

    text: str

    def __str__(self) -> str:
        return self.text


class Loaded(NamedTuple):
    value: Any
    #: Every reference to something outside the pickle.
    references: list[Persistent]
    #: The position after its last instruction.
    end: int


_FREE_STEPS, _STEPS_PER_BYTE = 500_000, 10
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = {
    *("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"),
    *("STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"),
    *("UNICODE", "BINUNICODE8", *_CONSTANTS),
}
#: These make no new value.
_CHANGES = {
    *("SETITEM", "SETITEMS", "APPEND", "APPENDS", "ADDITEMS", "BUILD"),
    *("POP", "POP_MARK", "PROTO", "FRAME"),
}
#: The commonest arguments, for which pickletools's readers are several times slower.
_FIXED = {"uint1": "<B", "uint2": "<H", "uint4": "<I", "int4": "<i", "float8": ">d"}
#: For text, the fixed argument is its length.
_TEXTS = {"SHORT_BINUNICODE": "<B", "BINUNICODE": "<I"}


def _decoding(opcode: pickletools.OpcodeInfo) -> tuple[str, struct.Struct | None, Any, Any]:
    """Its name, which variants share, and its argument: a layout, a reader or a constant."""
    if opcode.name in _TEXTS:
        return "TEXT", struct.Struct(_TEXTS[opcode.name]), None, None
    name = "LITERAL" if opcode.name in _LITERALS else opcode.name
    name = sys.intern(name[-3:]) if name.endswith(("PUT", "GET")) else name
    layout = _FIXED.get(opcode.arg.name) if opcode.arg else None
    reader = opcode.arg and opcode.arg.reader
    return name, struct.Struct(layout) if layout else None, reader, _CONSTANTS.get(opcode.name)


_OPCODES = {ord(opcode.code): _decoding(opcode) for opcode in pickletools.opcodes}


def step_limit(file_size: int) -> int:
    """Compression or shared references must not let a tiny file take as long as the largest."""
    return min(limits.PICKLE_STEPS, _FREE_STEPS + _STEPS_PER_BYTE * file_size)


def load(
    data: bytes, where: str, file_size: int, start: int = 0, shortcut: Shortcut | None = None
) -> Loaded:
    """The pickle at `start`. Raises `Incomplete` if it does not end within `data`."""
    machine = Machine(data, shortcut)
    try:
        end = machine.run(start, most := step_limit(file_size))
        if end is None:
            raise TooLarge(f"{where}: a pickle's length is over the limit of {most:,} steps")
        (value,) = machine.stack
        if machine.below:
            raise ValueError("an unclosed mark")
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, struct.error):
        if machine.position >= len(data):
            raise Incomplete(f"{where} is cut short: its pickle does not end") from None
        raise Damaged(f"{where} holds a malformed pickle near byte {machine.position:,}") from None
    return Loaded(value, machine.references, end)


#: Called after each mark and each finished object. It may do the work of the instructions that
#: follow in a faster way, and gives the position after them.
Shortcut = Callable[["Machine", int], int]


class Machine:
    def __init__(self, data: bytes, shortcut: Shortcut | None = None) -> None:
        self.stack: list[Any] = []
        #: The stacks under each open mark.
        self.below: list[list[Any]] = []
        self.references: list[Persistent] = []
        #: How far it had read when it failed.
        self.position = 0
        self.data = data
        self.memo: dict[int, Any] = {}
        #: The next place in the memo. A shortcut leaves out the values that it does not build.
        self.memo_size = 0
        self._shortcut = shortcut

    def _marked(self) -> list[Any]:
        marked, self.stack = self.stack, self.below.pop()
        return marked

    def _popped(self, count: int) -> list[Any]:
        if len(self.stack) < count:
            raise IndexError
        popped = self.stack[-count:]
        del self.stack[-count:]
        return popped

    def run(self, at: int, most_steps: int) -> int | None:
        """The position after the pickle, or None if it is too long."""
        data, memo, stream = self.data, self.memo, io.BytesIO(self.data)
        try:
            for _ in range(most_steps):
                opcode, fixed, reader, argument = _OPCODES[data[at]]
                at += 1
                if fixed:
                    start, at = at, at + fixed.size
                    (argument,) = fixed.unpack_from(data, start)
                elif reader:
                    stream.seek(at)
                    try:
                        argument = reader(stream)
                    finally:
                        at = stream.tell()
                # In order of frequency.
                if opcode == "PUT":
                    memo[argument if fixed else _small(argument)] = self.stack[-1]
                elif opcode == "GET":
                    self.stack.append(memo[argument])
                elif opcode == "LITERAL":
                    self.stack.append(argument)
                elif opcode == "MARK":
                    self.below.append(self.stack)
                    self.stack = []
                elif opcode == "TEXT":
                    start, at = at, at + argument
                    self.stack.append(data[start:at].decode("utf-8", "surrogatepass"))
                elif opcode == "MEMOIZE":
                    memo[self.memo_size] = self.stack[-1]
                    self.memo_size += 1
                elif opcode == "TUPLE":
                    marked, self.stack = self.stack, self.below.pop()
                    self.stack.append(tuple(marked))
                elif opcode == "REDUCE":
                    args = self.stack.pop()
                    self.stack[-1] = _instance(self.stack[-1], args)
                elif opcode == "STOP":
                    return at
                elif opcode in _CHANGES:
                    self._change(opcode)
                else:
                    made = self._make(opcode, argument)
                    self.stack.append(made)
                if self._shortcut and opcode in ("MARK", "BUILD"):
                    at = self._shortcut(self, at)
            return None
        finally:
            self.position = at

    def _change(self, opcode: str) -> None:
        match opcode:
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

    def _make(self, opcode: str, argument: Any) -> object:
        if opcode in _TUPLE_SIZES:
            return tuple(self._popped(_TUPLE_SIZES[opcode]))
        match opcode:
            case "NEWOBJ":
                return _instance(*self._popped(2))
            case "BINPERSID" | "PERSID":
                self.references.append(
                    Persistent(self.stack.pop() if argument is None else argument)
                )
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
    if not args:
        return made
    if made.kind == "_reconstructor":  # How protocols 0 and 1 make any object.
        made.maker, made.args = args[0], args[2:3]
    # Python 2 gave an OrderedDict its items as a list of pairs.
    if made.kind == "OrderedDict" and len(made.args) == 1 and isinstance(made.args[0], list):
        pairs = made.args[0]
        made.items, made.args = {_key(key): value for key, value in pairs}, ()
        pairs.clear()  # This stops a pickle from copying one long list over and over.
    return made
