"""What was a checkpoint trained with?"""

from tb_ckpt_plugin.analysis.compare.settings import settings_among
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.workspace.catalog import Run


def settings_of(checkpoint: Checkpoint, run: Run | None = None) -> dict[str, str]:
    """Those that are stored in it or beside it, and those that its `run` logged as hparams."""
    from tb_ckpt_plugin.workspace.run_scalars import RunScalars  # `diff` starts faster.

    logged = RunScalars(run).hparams if run else {}
    return settings_among(
        {**checkpoint.details, **{f"hparams/{name}": str(value) for name, value in logged.items()}}
    )
