"""What several commands need."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.model.variable import ROLES, Role

if TYPE_CHECKING:
    from tb_ckpt_plugin.questions.derive import Deriver
    from tb_ckpt_plugin.scan.scanning import Scanner


@contextmanager
def scanning(arguments: Namespace, label: str) -> Iterator["Scanner"]:
    """A long scan is announced. With `--estimate`, any scan is, and the command ends there."""
    # `ls` starts faster without these.
    from tb_ckpt_plugin.scan.budget import LONG_SECONDS, Budget, Estimate
    from tb_ckpt_plugin.workspace.engine import Engine

    only_estimates = getattr(arguments, "estimate", False)

    def announce(estimate: Estimate, quick_look: object) -> None:
        sentence = f"{terminal.size(estimate.bytes)} to read, in {_duration(estimate.seconds)}."
        if not only_estimates:
            if not budget.is_long:  # The first estimate covers the later stages.
                terminal.warn(sentence)
            return
        if arguments.json:
            terminal.write_json(estimate)
        else:
            terminal.say(sentence)
        raise terminal.Finished

    budget = Budget(-1 if only_estimates else LONG_SECONDS, announce)
    with closing(Engine(arguments.scheduler)) as engine, terminal.progress(label) as report:
        yield engine.scanner(report, budget)


@contextmanager
def deriving(arguments: Namespace) -> Iterator["Deriver"]:
    """For `--merge` and `--dequantize`. Its warnings go to standard error."""
    from tb_ckpt_plugin.questions.derive import Deriver  # `runs` starts faster.

    deriver = Deriver(arguments.merge, arguments.dequantize)
    try:
        yield deriver
    finally:
        for warning in sorted(deriver.warnings):
            terminal.warn(warning)


def _duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds >= 1.5 * length:
            return f"about {round(seconds / length):,} {unit}s"
    return "a second or less"


def filters(arguments: Namespace, roles: tuple[Role, ...] = ROLES) -> dict[str, Any]:
    """The fields of a `Filter`. `roles` is the command's default."""
    return {
        "roles": tuple(arguments.role or roles),
        "include": tuple(arguments.include),
        "exclude": tuple(arguments.exclude),
    }
