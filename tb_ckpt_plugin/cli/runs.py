"""`tb-ckpt runs`."""

from argparse import Namespace
from datetime import datetime

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.runs import require_folder
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache


def run(arguments: Namespace) -> int:
    path = files.normalize(arguments.path)
    require_folder(path)
    catalog = Catalog([SearchRoot(path)], DiskCache())
    with terminal.progress("Listing") as report:
        catalog.scan()
        runs = list(catalog.runs(report))
    if arguments.json:
        terminal.write_json({"runs": [run.as_json() for run in runs], "warnings": catalog.warnings})
        return 0
    rows = [
        (
            run.name,
            checkpoint.name,
            terminal.number(checkpoint.step),
            terminal.size(checkpoint.nbytes),
            f"{datetime.fromtimestamp(checkpoint.modified):%Y-%m-%d %H:%M}",
            checkpoint.source.format.name,
            str(run.problems.get(checkpoint.name, "")),
        )
        for run in runs
        for checkpoint in run.checkpoints
    ]
    if rows:
        terminal.table(
            ("run", "checkpoint", "step", "size", "saved", "format", ""), rows, "<<>><<<"
        )
    else:
        terminal.say(f"There are no checkpoints below {path}.")
    for warning in catalog.warnings:
        terminal.say(warning)
    return 0
