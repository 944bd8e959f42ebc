"""`tb-ckpt check`."""

from argparse import Namespace

from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.questions.check import check, has_errors
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.paths import runs_at


def run(arguments: Namespace) -> int:
    runs = runs_at(arguments.path, DiskCache())
    with common.scanning(arguments, "Checking") as scanner:
        answer = check(runs, scanner)
    if arguments.json:
        terminal.write_json(answer)
    else:
        for finding in answer.findings:
            where = "" if finding.run == "." else f"{finding.run}: "
            terminal.say(f"{finding.severity}: {where}{finding.message}")
        terminal.say(answer.verdict)
    return int(has_errors(answer))
