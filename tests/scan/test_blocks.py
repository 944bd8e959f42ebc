import numpy as np
import pytest

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.views import Permuted, Reshaped, Selected
from tb_ckpt_plugin.scan import blocks
from tests.support.bundles import normal, opened

VALUES = normal(70, 80, 60)
VIEWS = {
    "plain": lambda v: (v, VALUES),
    "permuted": lambda v: (Permuted(v, (1, 2, 0)), VALUES.transpose(1, 2, 0)),
    "reversed": lambda v: (
        Permuted(Selected(v, (range(69, -1, -1), range(80), range(59, -1, -1))), (2, 0, 1)),
        VALUES[::-1, :, ::-1].transpose(2, 0, 1),
    ),
    "reshaped": lambda v: (Reshaped(v, (60, 70, 80)), VALUES.reshape(60, 70, 80)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_reused_memory_holds_the_block_of_each_side(tmp_path, view):
    tensor, expected = VIEWS[view](opened(tmp_path / "c", {"w": VALUES})["w"].tensor)
    small, whole = (range(3, 9), range(0, 20, 3), range(5)), boxes.whole(tensor.shape)
    for pair in ((small, whole), (whole, small)):
        found = [blocks.flattened(tensor, box, side) for side, box in enumerate(pair)]
        for values, box in zip(found, pair, strict=True):
            np.testing.assert_array_equal(values, expected[boxes.as_slices(box)].ravel())
