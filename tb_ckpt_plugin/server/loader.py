"""The entry point. TensorBoard exits if importing this fails, so it imports nothing of ours."""

from argparse import ArgumentParser
from typing import Any

from tensorboard.plugins import base_plugin


class CheckpointsLoader(base_plugin.TBLoader):  # type: ignore[misc]
    def define_flags(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group("checkpoints plugin")
        group.add_argument(
            "--checkpoints_dir",
            action="append",
            default=[],
            metavar="[NAME:]PATH",
            help="Another folder or URL to look for checkpoints in. May be repeated.",
        )
        group.add_argument(
            "--checkpoints_ignore",
            action="append",
            default=[],
            metavar="GLOB",
            help="Keep out of folders with this name or, with a slash, at this path. Repeatable.",
        )
        group.add_argument(
            "--checkpoints_scheduler",
            metavar="ADDRESS",
            help="Scan tensors on the Dask cluster with this scheduler, instead of on threads.",
        )
        group.add_argument(
            "--checkpoints_ask_above",
            type=float,
            metavar="SECONDS",
            help="Ask before a scan that would take longer than this. The default is 30.",
        )

    def load(self, context: Any) -> Any:
        # A failure here costs only this tab.
        from tb_ckpt_plugin.server.plugin import CheckpointsPlugin

        return CheckpointsPlugin(context)
