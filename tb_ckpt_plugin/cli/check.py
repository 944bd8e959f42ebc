"""`tb-ckpt check`."""

from argparse import Namespace

from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.questions.check import CheckedRun, CheckRequest, Coverage, check_path
from tb_ckpt_plugin.workspace.disk_cache import DiskCache

_STATUSES = {"passed": 0, "failed": 1, "unknown": 2}


def run(arguments: Namespace) -> int:
    request = CheckRequest(arguments.strict, arguments.since)
    with common.scanning(arguments, "Checking") as scanner:
        answer = check_path(arguments.path, request, DiskCache(), scanner, arguments.ignore)
    if arguments.json:
        terminal.write_json(answer)
        return _STATUSES[answer.outcome]
    for checked in answer.runs:
        where = "" if checked.name == "." else f"{checked.name}: "
        for finding in (each for each in answer.findings if each.run == checked.name):
            terminal.say(f"{finding.severity}: {where}{finding.message}")
        if sum(each.run == checked.name for each in answer.checkpoints) > 1:
            print_advice(checked, where)
    print_verdict(answer.verdict, answer.coverage)
    return _STATUSES[answer.outcome]


def print_verdict(verdict: str, coverage: Coverage) -> None:
    for reason in coverage.unlisted:
        terminal.say(f"not searched: {reason}")
    terminal.say(verdict)


def print_advice(checked: CheckedRun, where: str = "") -> None:
    """Says nothing if the newest save is the one to resume from."""
    if checked.passed_over:
        terminal.say(f"{where}{checked.advice}")
    for objection in checked.objections():
        terminal.say(f"  {objection}")
