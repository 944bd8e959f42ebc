import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.model import selection, strided, views
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Permuted, Reshaped, Selected
from tb_ckpt_plugin.storage import files
from tests.support import bundles
from tests.support.bundles import assert_same

WHOLE = np.arange(6 * 40 * 250, dtype=np.int32).reshape(6, 40, 250)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    parts = bundles.random_parts(WHOLE.shape, np.random.default_rng(0), 6)
    return open_checkpoint(
        bundles.save_in_parts(tmp_path_factory.mktemp("v") / "c", "w", WHOLE, parts)
    )["w"].tensor


def select(tensor, index):
    chosen = selection.resolve(index, tensor.shape)
    return Selected(tensor, chosen.ranges).read_all().reshape(chosen.shape)


@given(
    shape=st.sampled_from([(60_000,), (4, 15_000), (3, 4, 5, 1000), (12_000, 5), (1, 240, 1, 250)]),
    axes=st.permutations(range(3)),
    held=st.sampled_from([500, 4 << 20]),
    data=st.data(),
)
def test_a_view_of_a_view_equals_numpys(stored, shape, axes, held, data):
    index = data.draw(basic_indices(shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "_HELD_ELEMENTS", held)
        ours = select(Reshaped(Permuted(stored, tuple(axes)), shape), index)
    assert_same(ours, WHOLE.transpose(axes).reshape(shape)[index])


@given(axes=st.permutations(range(3)), buffer=st.sampled_from([64, 5000, 8 << 20]), data=st.data())
def test_any_strides_with_any_buffer(tmp_path_factory, axes, buffer, data):
    path = tmp_path_factory.getbasetemp() / "strided"
    if not path.exists():
        path.write_bytes(b"odd" + WHOLE.tobytes())
    view = WHOLE[:, ::3, :100].transpose(axes)
    tensor = RawTensor(view.shape, view.dtype, files.look_up(str(path)), 3, view.strides)
    index = data.draw(basic_indices(view.shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(strided, "_BUFFER_BYTES", buffer)
        assert_same(Variable("w", "w", tensor)[index], view[index])


def test_reading_without_preadv_as_on_windows(stored, monkeypatch):
    monkeypatch.delattr("os.preadv")
    assert_same(select(stored, np.s_[1:, ::3, 5:9]), WHOLE[1:, ::3, 5:9])


def test_a_window_of_a_reshaped_tensor_reads_little(stored, local_reads):
    assert_same(select(Reshaped(stored, (4, 15_000)), np.s_[:, :10]), WHOLE.reshape(4, -1)[:, :10])
    assert sum(local_reads) < 1000
