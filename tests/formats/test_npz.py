import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, limits, open_checkpoint
from tests.formats.support.samples import rezip, settle


def test_step_and_roles(tmp_path):
    np.savez(tmp_path / "w.npz", **{"fc/w": np.ones(2), "opt_state/mu": np.ones(2)}, step=70)
    checkpoint = open_checkpoint(tmp_path)
    assert checkpoint.step == 70
    assert [variable.role for variable in checkpoint] == ["weight", "optimizer", "other"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([{"a": 1}], object), "pickled Python objects"),
        (np.zeros(2, [("a", "f4")]), "cannot be shown"),
        (np.zeros(2, "datetime64[s]"), "cannot be shown"),
        (np.zeros(2, ml_dtypes.bfloat16), "bfloat16"),
    ],
)
def test_an_array_that_is_not_of_numbers_is_listed_and_says_so(tmp_path, values, cause):
    np.savez(tmp_path / "w.npz", odd=values, good=np.arange(2))
    checkpoint = open_checkpoint(tmp_path)
    assert checkpoint.problem() is None
    assert checkpoint.shapes() == {"odd": values.shape, "good": (2,)}
    assert checkpoint["good"][...].tolist() == [0, 1]
    with pytest.raises(CheckpointError, match=cause):
        checkpoint["odd"][...]


def test_a_compressed_array_past_the_limit_is_refused_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", 10_000)
    np.savez_compressed(tmp_path / "w.npz", large=np.zeros(10_000), small=np.ones(1))
    checkpoint = open_checkpoint(tmp_path)
    assert checkpoint["small"][0] == 1
    with pytest.raises(CheckpointError, match=r"decompressed size is .* over the limit"):
        checkpoint["large"][0]


def test_other_compression_is_named(tmp_path):
    np.savez(tmp_path / "w.npz", w=np.ones(2))
    rezip(tmp_path / "w.npz", zipfile.ZIP_BZIP2)
    with pytest.raises(CheckpointError, match="other than by deflate"):
        open_checkpoint(tmp_path)["w"][...]


def test_a_directory_entry_that_swallows_the_next_does_not_shorten_the_list(tmp_path):
    path = tmp_path / "w.npz"
    np.savez(path, a=np.ones(2), b=np.ones(2))
    data = bytearray(path.read_bytes())
    first, second = data.index(b"PK\x01\x02"), data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, first + 32, second - first)  # The length of its comment.
    path.write_bytes(data)
    settle(tmp_path)
    with pytest.raises(CheckpointError, match="lacks some of its members"):
        open_checkpoint(path)


def test_the_header_of_an_empty_array_is_checked_too(tmp_path):
    path = tmp_path / "w.npz"
    np.savez(path, empty=np.zeros((0, 3)))
    path.write_bytes(path.read_bytes().replace(b"(0, 3)", b"(0, 7)"))
    assert "does not match its checksum" in str(open_checkpoint(path).problem())
