"""Many short rows of a local file in one call, which C reads where it was built."""

import numpy as np
import pytest

from tb_ckpt_plugin.errors import Incomplete
from tb_ckpt_plugin.storage import local


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(200)))
    return local.look_up(str(tmp_path / "data"))


@pytest.mark.parametrize("width", [0, 1, 7])
@pytest.mark.parametrize("offsets", [[5], [193, 0, 90, 90], range(0, 190, 3)], ids=len)
def test_each_row_comes_from_its_offset(file, offsets, width):
    rows = np.empty((len(offsets), width), np.uint8)
    with local.reading(file) as reader:
        reader.fill(offsets, rows)
    assert rows.tolist() == [list(range(offset, offset + width)) for offset in offsets]


@pytest.mark.parametrize("offsets", [[0, 195, 8], [0, 8, 900]])
def test_a_row_past_the_end_is_an_error(file, offsets):
    with pytest.raises(Incomplete, match="ends before"), local.reading(file) as reader:
        reader.fill(offsets, np.empty((3, 8), np.uint8))
