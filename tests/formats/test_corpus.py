"""Checkpoints from elsewhere: set CKPT_CORPUS to a folder with a subfolder for each set."""

import os
from pathlib import Path

import pytest

from tb_ckpt_plugin import CheckpointError, find_runs
from tests.formats.support import oracles, samples
from tests.formats.support.samples import contents, described

CORPUS = os.environ.get("CKPT_CORPUS")
SETS = sorted(path for path in Path(CORPUS).iterdir() if path.is_dir()) if CORPUS else []


def test_the_oracle_for_pytorch_agrees_with_pytorch():
    for name in ("adam.pt", "convnet.pt", "lightning/version_0/checkpoints/epoch=0-step=4.ckpt"):
        values = oracles.framework_values("PyTorch", str(samples.PYTORCH / name))
        assert described(values) == samples.pytorch_expected()[name]


@pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)
def test_each_checkpoint_has_its_frameworks_values_or_says_why_not(folder):
    checkpoints = [checkpoint for run in find_runs(folder).values() for checkpoint in run]
    assert checkpoints
    for checkpoint in checkpoints:
        name, problem = checkpoint.source.format.name, checkpoint.problem()
        if name.startswith("TensorFlow"):
            check_tensorflow(checkpoint)
        elif problem:
            # T5X's own sample of Orbax was published without its hidden files.
            assert (name, str(problem)[-18:]) == ("Orbax", ".zarray is missing")
        else:
            expected, found = oracles.framework_values(name, checkpoint.path), contents(checkpoint)
            assert expected
            assert described(expected).items() <= found.items()
            assert name == "PyTorch" or found.keys() == expected.keys()


def check_tensorflow(checkpoint):
    import tensorflow.compat.v1 as tf

    is_sharded_v1 = "V1" in checkpoint.source.format.name and not os.path.exists(checkpoint.path)
    reader = tf.train.NewCheckpointReader(checkpoint.path + "-?????-of-?????" * is_sharded_v1)
    shapes = reader.get_variable_to_shape_map()
    assert checkpoint.shapes() == {key: tuple(shape) for key, shape in shapes.items()}
    for key in shapes:
        try:
            expected = reader.get_tensor(key)
        except tf.errors.OpError:
            assert "is missing" in str(checkpoint.problem())
            with pytest.raises(CheckpointError, match="is missing"):
                checkpoint[key][...]
        else:
            assert samples.description(checkpoint[key][...]) == samples.description(expected)
