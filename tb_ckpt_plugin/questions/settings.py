"""What was a checkpoint trained with?"""

from tb_ckpt_plugin.analysis.compare.settings import settings_among
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.workspace.catalog import Run


def settings_of(checkpoint: Checkpoint, run: Run | None = None) -> dict[str, str]:
    """Those that are stored in it or beside it, and those that its `run` logged as hparams."""
    from tb_ckpt_plugin.workspace.run_scalars import RunScalars  # `diff` starts faster.

    logged = RunScalars(run).hparams if run else {}
    # An event file holds every number as a float, a seed too.
    texts = {
        f"hparams/{name}": str(value).removesuffix(".0" if isinstance(value, float) else "")
        for name, value in sorted(logged.items())
    }
    return settings_among({**checkpoint.details, **texts})
