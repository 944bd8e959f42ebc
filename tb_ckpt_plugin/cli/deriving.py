"""The flags `--dequantize`, `--merge`, `--scope-a` and `--scope-b`."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.derived import bases, quantized, source
from tb_ckpt_plugin.derived.adapter_config import is_adapter
from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.derived.scopes import copy_named
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint


def open_one(arguments: Namespace) -> Checkpoint:
    [checkpoint] = _derived(arguments, [open_checkpoint(arguments.path)], [None])
    return checkpoint


def open_pair(arguments: Namespace) -> tuple[Checkpoint, Checkpoint]:
    stored = [open_checkpoint(arguments.a), open_checkpoint(arguments.b)]
    scopes = [arguments.scope_a, arguments.scope_b]
    if stored[0].path == stored[1].path and (given := scopes[0] or scopes[1]):
        # A copy is compared with the part of the file that it repeats, and not with the whole file.
        copy = copy_named(stored[0], given.rstrip("./"))
        original = copy.of if copy else ""
        scopes = [original if scope is None else scope for scope in scopes]
    a, b = _derived(arguments, stored, scopes)
    return a, b


def _derived(
    arguments: Namespace, stored: Sequence[Checkpoint], scopes: Sequence[str | None]
) -> list[Checkpoint]:
    merges = arguments.merge is not None
    models = [checkpoint for checkpoint in stored if not (merges and is_adapter(checkpoint))]
    if merges and len(models) == len(stored):
        paths = " or ".join(checkpoint.path for checkpoint in stored)
        raise BadRequest(f"--merge needs LoRA factors and an adapter_config.json, in {paths}")

    def base_of(adapter: Checkpoint) -> Checkpoint | None:
        base = (
            open_checkpoint(arguments.merge) if arguments.merge else bases.on_this_machine(adapter)
        )
        if base is None:
            base = next(iter(models), None)
            result = "the other checkpoint is taken for it" if base else "there is no base"
            named = bases.base_name(adapter)
            missing = f"{named!r} is not on this machine" if named else "it names no base"
            warning = f"{adapter.path}: {missing}, so {result}; --merge BASE names one."
            print(terminal.inert(warning), file=sys.stderr)
        return base and quantized.dequantized(base)

    # A merged adapter has plain weights, so the other side must have them too.
    dequantize = arguments.dequantize or merges
    return [
        Recipe("base" if merges else None, dequantize=dequantize, scope=scope).apply(side, base_of)
        for side, scope in zip(stored, scopes, strict=True)
    ]


def say_notes(checkpoint: Checkpoint, label: str = "") -> None:
    for note in source.notes(checkpoint):
        terminal.say(label + note)


def say_of_pair(a: Checkpoint, b: Checkpoint) -> None:
    """What was done to each side, or the flag that would make an odd one comparable."""
    for label, side, other in (("A", a, b), ("B", b, a)):
        say_notes(side, f"{label}: ")
        if source.notes(side):
            continue
        if is_adapter(side) and not is_adapter(other):
            terminal.say(f"{label} is an adapter, compared as stored; --merge merges it.")
        elif quantized.is_quantized(side.variables) and not quantized.is_quantized(other.variables):
            terminal.say(f"{label} is quantised, and compared as stored; --dequantize unpacks it.")
