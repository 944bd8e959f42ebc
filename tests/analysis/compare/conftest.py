import itertools

import numpy as np
import pytest

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.cli.main import main


@pytest.fixture
def saved(tmp_path):
    """Opens tensors by name as a checkpoint, alone in its folder."""
    numbers = itertools.count()

    def save(tensors):
        path = tmp_path / f"run{next(numbers)}" / "model-1.npz"
        path.parent.mkdir()
        np.savez(path, **tensors)
        return open_checkpoint(path)

    return save


@pytest.fixture
def diff(capsys):
    """The exit status and the output of `tb-ckpt diff` on two checkpoints."""

    def run(a, b, *options):
        status = main(["diff", a.path, b.path, *options])
        return status, "".join(capsys.readouterr())

    return run
