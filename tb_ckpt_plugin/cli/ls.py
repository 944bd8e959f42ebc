"""`tb-ckpt ls`."""

import math
from argparse import Namespace
from collections import Counter

from tb_ckpt_plugin import words
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.model import boxes, names
from tb_ckpt_plugin.questions.common import Filter, ListedVariable
from tb_ckpt_plugin.questions.inspect import inspect

#: A group of details with more values than this, such as a Trainer's arguments, takes one line.
_MOST_DETAILS = 40


def run(arguments: Namespace) -> int:
    with common.deriving(arguments) as deriver:
        checkpoint = deriver.one(arguments.path)
    listing = inspect(checkpoint, Filter(**common.filters(arguments)))
    if arguments.json:
        terminal.write_json(listing)
        return 0
    step = "" if listing.step is None else f", step {listing.step}"
    terminal.say(f"{listing.path} ({listing.format}{step})")
    for note in listing.derivation:
        terminal.say(note)
    for line in _details(listing.details):
        terminal.say(f"  {line}")
    rows = (
        (
            v.name,
            v.key * arguments.keys,
            v.dtype,
            boxes.describe(v.shape),
            f"{math.prod(v.shape):,}",
            v.role,
            _note(v),
        )
        for v in listing.variables
    )
    terminal.table(
        ("name", "key" * arguments.keys, "type", "shape", "elements", "role", ""), rows, "<<<<><<"
    )
    for role, total in listing.totals.items():
        terminal.say(
            f"{role}: {words.count(total.elements, 'element')}, {terminal.size(total.bytes)}"
        )
    if listing.parameters.count is None:
        terminal.say("parameters: the weights are quantised; --dequantize counts them")
    elif listing.parameters.note:
        terminal.say(f"parameters: {listing.parameters.count:,}, {listing.parameters.note}")
    elements = sum(total.elements for total in listing.totals.values())
    terminal.say(f"total: {words.count(elements, 'element')}")
    return 0


def _note(variable: ListedVariable) -> str:
    if variable.problem:
        return variable.problem.message
    if variable.slot_of:
        guess = " (a guess, by shape and order)" if variable.slot_guess else ""
        return f"{variable.slot} of {variable.slot_of}{guess}"
    if variable.tied_to:
        return f"tied to {variable.tied_to}"
    if variable.made_of:
        module = f"{names.parse(variable.name).scope}."
        return f"from {', '.join(name.rpartition(module)[2] for name in variable.made_of)}"
    if variable.stacked:
        return f"stacked by {' and '.join(variable.stacked)}"
    return "not trainable" if variable.trainable is False else ""


def _details(details: dict[str, str]) -> list[str]:
    groups = {name: name.partition("/")[0] for name in details}
    counts = Counter(groups.values())
    lines = (
        f"{name}: {details[name]}"
        if counts[group] <= _MOST_DETAILS
        else f"{group}: {counts[group]:,} values, which --json lists"
        for name, group in groups.items()
    )
    return list(dict.fromkeys(lines))
