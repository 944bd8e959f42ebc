"""`tb-ckpt ls`."""

from argparse import Namespace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.variable import ROLES, Variable


def run(arguments: Namespace) -> int:
    checkpoint = open_checkpoint(arguments.path)
    variables = common.chosen_variables(arguments, checkpoint)
    counted = [variable for variable in variables if not variable.tied_to]
    by_role = {role: [v for v in counted if v.role == role] for role in ROLES}
    totals = {
        role: {"elements": sum(v.size for v in members), "bytes": sum(v.nbytes for v in members)}
        for role, members in by_role.items()
        if members
    }
    if arguments.json:
        terminal.write_json(
            {
                "name": checkpoint.name,
                "path": checkpoint.path,
                "step": checkpoint.step,
                "details": dict(checkpoint.details),
                "totals": totals,
                "variables": [variable.as_json() for variable in variables],
            }
        )
        return 0
    step = "" if checkpoint.step is None else f", step {checkpoint.step}"
    terminal.say(f"{checkpoint.path} ({checkpoint.source.format.name}{step})")
    for name, value in checkpoint.details.items():
        terminal.say(f"  {name}: {value}")
    rows = (
        (
            v.name,
            v.key * arguments.keys,
            v.type_name,
            boxes.describe(v.shape),
            f"{v.size:,}",
            v.role,
            _note(v),
        )
        for v in variables
    )
    terminal.table(
        ("name", "key" * arguments.keys, "type", "shape", "elements", "role", ""), rows, "<<<<><<"
    )
    for role, total in totals.items():
        terminal.say(
            f"{role}: {words.count(total['elements'], 'element')}, {terminal.size(total['bytes'])}"
        )
    terminal.say(f"total: {words.count(sum(v.size for v in counted), 'element')}")
    return 0


def _note(variable: Variable) -> str:
    if variable.problem:
        return str(variable.problem)
    if variable.slot_of:
        return f"{variable.slot} of {variable.slot_of}"
    if variable.tied_to:
        return f"tied to {variable.tied_to}"
    return "not trainable" if variable.trainable is False else ""
