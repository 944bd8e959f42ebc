"""What several commands need."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from tb_ckpt_plugin.cli import terminal
from tb_ckpt_plugin.model.variable import ROLES, Role

if TYPE_CHECKING:
    from tb_ckpt_plugin.scan.scanning import Scanner


@contextmanager
def scanning(arguments: Namespace, label: str) -> Iterator["Scanner"]:
    from tb_ckpt_plugin.workspace.engine import Engine  # `ls` starts faster without it.

    with closing(Engine(arguments.scheduler)) as engine, terminal.progress(label) as report:
        yield engine.scanner(report)


def filters(arguments: Namespace, roles: tuple[Role, ...] = ROLES) -> dict[str, Any]:
    """The fields of a `Filter`. `roles` is the command's default."""
    return {
        "roles": tuple(arguments.role or roles),
        "include": tuple(arguments.include),
        "exclude": tuple(arguments.exclude),
    }
