"""`tb-ckpt check`."""

from argparse import Namespace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health import integrity
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.discovery.opening import locate
from tb_ckpt_plugin.discovery.runs import find_runs
from tb_ckpt_plugin.errors import CheckpointError, NotFound
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.workspace.history import SeriesReport


def run(arguments: Namespace) -> int:
    runs = _runs(arguments.path)
    common.settle([checkpoint for members in runs.values() for checkpoint in members])
    work = [(run, s) for run, members in runs.items() for s in common.by_series(members).values()]
    findings, states = [], []
    with common.scanning(arguments, "Checking") as scanner:
        for (run, series), part in scanner.each(work):
            verified = [
                integrity.verify(c, each.report) for c, each in part.within(0, 0.3).each(series)
            ]
            examination = SeriesReport(series).run(part.within(0.3, 1), verified)
            findings += [(run, finding) for finding in examination.findings]
            states += [(run, state) for state in verified]
    errors = sum(finding.severity == "error" for _, finding in findings)
    whole = sum(state.whole for _, state in states)
    if not (whole or errors):
        raise CheckpointError(f"nothing could be checked: {states[0][1].problem}")

    if arguments.json:
        terminal.write_json(
            {
                "findings": [{"run": run, **finding.as_json()} for run, finding in findings],
                "checkpoints": [{"run": run, **state.as_json()} for run, state in states],
            }
        )
    else:
        for run, finding in findings:
            terminal.say(f"{finding.severity}: {'' if run == '.' else f'{run}: '}{finding.message}")
        unchecked = sum(bool(s.whole and s.variables and not s.checksummed) for _, s in states)
        caveat = f" ({unchecked:,} with no checksums to verify)" if unchecked else ""
        total = words.count(len(states), "checkpoint")
        terminal.say(f"{whole:,} of {total} whole{caveat}; {words.count(errors, 'error')}.")
    return int(errors > 0)


def _runs(path: str) -> dict[str, list[Checkpoint]]:
    try:
        runs = find_runs(path)
    except NotFound:
        runs = {}
    return runs or {".": locate(path)}
