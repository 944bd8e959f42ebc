"""`tb-ckpt runs`."""

from argparse import Namespace
from datetime import datetime

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import require_folder
from tb_ckpt_plugin.questions.runs import list_runs
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache


def run(arguments: Namespace) -> int:
    path = files.normalize(arguments.path)
    require_folder(path)
    with terminal.progress("Listing") as report:
        listing = list_runs(Catalog([SearchRoot(path)], DiskCache()), report)
    if arguments.json:
        terminal.write_json(listing)
        return 0
    rows = [
        (
            run.name,
            checkpoint.name,
            terminal.number(checkpoint.step),
            terminal.size(checkpoint.bytes),
            f"{datetime.fromtimestamp(checkpoint.modified):%Y-%m-%d %H:%M}",
            checkpoint.format,
            checkpoint.problem.message if checkpoint.problem else "",
        )
        for run in listing.runs
        for checkpoint in run.checkpoints
    ]
    if rows:
        terminal.table(
            ("run", "checkpoint", "step", "size", "saved", "format", ""), rows, "<<>><<<"
        )
    else:
        terminal.say(f"There are no checkpoints below {path}.")
    for warning in listing.warnings:
        terminal.say(warning)
    return 0
