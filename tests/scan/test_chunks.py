import os

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.scan.chunks import BlockReader
from tests.support import bundles
from tests.support.bundles import normal, opened

VALUES = normal(2000, 701)
COLUMNS = range(701)
CHUNK = 1 << 15


def chunks(tensor, box):
    return (values for _, [values] in BlockReader(box, [tensor]).chunks([tensor], CHUNK))


def test_only_values_that_lie_back_to_back_in_one_part_are_streamed(tmp_path, local_reads):
    halves = [(slice(0, 1000), slice(0, 701)), (slice(1000, 2000), slice(0, 701))]
    tensor = open_checkpoint(bundles.save_in_parts(tmp_path / "c", "w", VALUES, halves))["w"].tensor
    for box, is_streamed in {
        (range(1100, 1901), COLUMNS): True,
        (range(500, 1500), COLUMNS): False,
        (range(900), range(700)): False,
        (range(0, 1000, 2), COLUMNS): False,
    }.items():
        local_reads.clear()
        found = np.concatenate([chunk.copy() for chunk in chunks(tensor, box)])
        np.testing.assert_array_equal(found, VALUES[boxes.as_slices(box)])
        assert (max(local_reads) <= 4 * CHUNK) == is_streamed


def test_a_whole_tensor_is_not_streamed_past_its_checksum(tmp_path):
    prefix = bundles.save(tmp_path / "c", {"w": VALUES})
    bundles.flip(f"{prefix}.data-00000-of-00001", 9)
    with pytest.raises(CheckpointError, match="checksum"):
        next(chunks(open_checkpoint(prefix)["w"].tensor, boxes.whole(VALUES.shape)))


@pytest.mark.parametrize(
    "alter", [lambda path: os.truncate(path, 10), lambda path: os.utime(path, (1, 1))]
)
def test_a_file_that_changes_midway_fails_the_pass(tmp_path, alter):
    stream = chunks(opened(tmp_path / "c", {"w": VALUES})["w"].tensor, (range(1999), COLUMNS))
    next(stream)
    alter(tmp_path / "c.data-00000-of-00001")
    with pytest.raises(CheckpointError, match="was rewritten"):
        list(stream)
