import os

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.scan.streams import streamed
from tests.support import bundles
from tests.support.bundles import normal, opened

VALUES = normal(2000, 701)
COLUMNS = range(701)


def test_only_values_that_lie_back_to_back_in_one_part_are_streamed(tmp_path):
    halves = [(slice(0, 1000), slice(0, 701)), (slice(1000, 2000), slice(0, 701))]
    variable = open_checkpoint(bundles.save_in_parts(tmp_path / "c", "w", VALUES, halves))["w"]
    stream = streamed(variable.tensor, (range(1100, 1901), COLUMNS))
    for _ in range(2):
        found = np.concatenate([chunk[0].copy() for chunk in stream])
        np.testing.assert_array_equal(found, VALUES[1100:1901].ravel())
    for box in (
        (range(500, 1500), COLUMNS),
        (range(900), range(700)),
        (range(0, 1000, 2), COLUMNS),
    ):
        assert streamed(variable.tensor, box) is None


def test_a_whole_tensor_is_not_streamed_past_its_checksum(tmp_path):
    assert (
        streamed(opened(tmp_path / "c", {"w": VALUES})["w"].tensor, boxes.whole(VALUES.shape))
        is None
    )


@pytest.mark.parametrize(
    "alter", [lambda path: os.truncate(path, 10), lambda path: os.utime(path, (1, 1))]
)
def test_a_file_that_changes_midway_fails_the_pass(tmp_path, alter):
    stream = iter(
        streamed(opened(tmp_path / "c", {"w": VALUES})["w"].tensor, (range(1999), COLUMNS))
    )
    next(stream)
    alter(tmp_path / "c.data-00000-of-00001")
    with pytest.raises(CheckpointError, match="was rewritten"):
        list(stream)
