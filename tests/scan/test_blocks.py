import numpy as np
import pytest

from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.tensor import Computed
from tb_ckpt_plugin.model.views import Permuted, Reshaped, Selected
from tb_ckpt_plugin.scan.blocks import Sizes, blocks
from tb_ckpt_plugin.scan.chunks import BlockReader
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
    other = opened(tmp_path / "d", {"w": np.asarray(-expected, order="C")})["w"].tensor
    for box in (small, whole, small):
        for elements in (5000, 1 << 20):
            reader, seen = BlockReader(box, [tensor, other]), 0
            for part, (one, two) in reader.chunks([tensor, other], elements):
                assert one.flags.c_contiguous
                assert one.size <= elements
                np.testing.assert_array_equal(one, expected[boxes.as_slices(part)])
                np.testing.assert_array_equal(two, -one)
                seen += one.size
            assert seen == boxes.size_of(box)


class Compressed(Computed):
    def read(self, box):
        raise AssertionError("planning reads nothing")

    def block_shape(self):
        return self.parameters()


@pytest.mark.parametrize("chunk", [(30, 7), (300, 10), (150, 200)], ids=str)
def test_blocks_follow_compressed_chunks(chunk):
    tensor = Compressed((300, 500), np.dtype("f4"), (), chunk)
    rows, columns = np.indices(tensor.shape)
    owners, covered = rows // chunk[0] * 1000 + columns // chunk[1], np.zeros(tensor.shape)
    visits = {}
    for turn, box in enumerate(blocks([tensor], Sizes(block_bytes=8000))):
        assert boxes.size_of(box) <= 8000
        covered[boxes.as_slices(box)] += 1
        for owner in np.unique(owners[boxes.as_slices(box)]):
            visits.setdefault(owner, []).append(turn)
    assert (covered == 1).all()
    for turns in visits.values():
        assert turns == list(range(turns[0], turns[-1] + 1))
        assert len(turns) == 1 or chunk == (150, 200)
