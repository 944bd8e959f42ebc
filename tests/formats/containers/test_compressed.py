"""A compressed chunk is streamed: a window stops early, and a scan decodes it once."""

import gzip
import os
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zstandard

from tb_ckpt_plugin import CheckpointError, limits, summarize
from tb_ckpt_plugin.formats.containers import compressed
from tb_ckpt_plugin.formats.containers.compressed import CompressedTensor
from tb_ckpt_plugin.formats.containers.decompression import Decompressor, Frame
from tb_ckpt_plugin.model import pieces
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.scan.blocks import Sizes, blocks
from tb_ckpt_plugin.storage import files

VALUES = np.random.default_rng(0).integers(0, 16, (2048, 1024)).astype(np.float32)
COMPRESS = {"zstd": zstandard.compress, "gzip": lambda data: gzip.compress(data, 1)}


def tensor_in(path, shape, codec="zstd", size=None):
    file = files.look_up(str(path))
    frame = Frame(file, 0, file.size, codec, size or int(np.prod(shape)) * 4)
    return CompressedTensor(shape, VALUES.dtype, frame)


def stored(path, values=VALUES, codec="zstd"):
    path.write_bytes(COMPRESS[codec](values.tobytes()))
    return Variable("w", "w", tensor_in(path, values.shape, codec))


@pytest.fixture
def decoded(monkeypatch):
    """A list that gains the size of all that is decoded."""
    sizes, read_into = [], Decompressor.read_into

    def counting(self, out):
        sizes.append(count := read_into(self, out))
        return count

    monkeypatch.setattr(Decompressor, "read_into", counting)
    return sizes


@pytest.mark.parametrize("codec", COMPRESS)
def test_any_selection_in_any_order_has_the_right_values(tmp_path, codec):
    variable = stored(tmp_path / "w", codec=codec)
    for index in (np.s_[-3:], np.s_[:, 7], np.s_[5:9, 1:3], np.s_[::-301, ::7], ..., np.s_[128]):
        np.testing.assert_array_equal(variable[index], VALUES[index])


def test_a_window_stops_decoding_after_its_last_row(tmp_path, decoded):
    stored(tmp_path / "w")[:64, :64]
    assert 0 < sum(decoded) <= VALUES.nbytes // 16


def test_blocks_that_threads_ask_for_out_of_order_are_decoded_once(tmp_path, decoded):
    variable, starts = stored(tmp_path / "w"), list(range(0, 2048, 100))
    random.Random(0).shuffle(starts)
    with ThreadPoolExecutor(6) as pool:
        blocks = dict(pool.map(lambda start: (start, variable[start : start + 100]), starts))
    np.testing.assert_array_equal(np.concatenate([blocks[n] for n in sorted(starts)]), VALUES)
    assert sum(decoded) == VALUES.nbytes


@pytest.mark.parametrize(("columns", "shape"), [(1, (32768, 8192)), (4, (8192, 1024))])
def test_a_scan_decodes_each_chunk_once_in_little_memory(tmp_path, decoded, columns, shape):
    parts = []
    for n in range(columns):
        with zstandard.open(tmp_path / str(n), "wb") as file:
            for _ in range(shape[0] // 256):
                file.write(np.full((256, shape[1]), n + 1, np.float32).data)
        parts.append(pieces.Piece((0, n * shape[1]), tensor_in(tmp_path / str(n), shape)))
    tensor = pieces.join((shape[0], columns * shape[1]), VALUES.dtype, parts, "")
    tracemalloc.start()
    try:
        summary = summarize(Variable("w", "w", tensor))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (summary.min, summary.max) == (1, columns)
    assert summary.mean == pytest.approx((1 + columns) / 2)
    assert sum(decoded) == tensor.size * 4
    assert peak < 160 * limits.MIB


def test_a_comparison_with_a_transposed_copy_decodes_the_chunk_once(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(compressed, "_UNREAD_BYTES", 1 << 20)
    monkeypatch.setattr(compressed, "_READ_BYTES", 1 << 19)
    monkeypatch.setattr(compressed, "_cache", compressed._Cache())
    VALUES.T.copy().tofile(tmp_path / "t")
    raw = RawTensor(VALUES.shape[::-1], VALUES.dtype, files.look_up(str(tmp_path / "t")), 0)
    sides = Permuted(raw, (1, 0)), stored(tmp_path / "w").tensor
    for box in blocks(sides, Sizes(block_bytes=1 << 20)):
        np.testing.assert_array_equal(*(side.read(box) for side in sides))
    assert sum(decoded) == VALUES.nbytes


def cut_into(folder, count, axis):
    parts, start = [], 0
    for part in np.split(
        VALUES, range(0, VALUES.shape[axis], -(-VALUES.shape[axis] // count)), axis
    )[1:]:
        tensor = stored(folder / f"{count}-{axis}-{start}", part).tensor
        parts.append(pieces.Piece((0, start) if axis else (start, 0), tensor))
        start += part.shape[axis]
    return pieces.join(VALUES.shape, VALUES.dtype, parts, "")


@pytest.mark.parametrize(
    ("a", "b", "passes"),
    [((2, 1), (2, 0), 2), ((2, 1), (3, 1), 2), ((1, 0), (64, 1), 3)],
    ids=["columns and rows", "halves and thirds", "too many side by side"],
)
def test_a_comparison_of_tensors_that_are_cut_differently(
    tmp_path, decoded, monkeypatch, a, b, passes
):
    monkeypatch.setattr(compressed, "_SEGMENT_BYTES", 16 << 10)
    monkeypatch.setattr(compressed, "_UNREAD_BYTES", 1 << 20)
    monkeypatch.setattr(compressed, "_READ_BYTES", 16 << 10)
    monkeypatch.setattr(compressed, "_cache", compressed._Cache())
    sides = cut_into(tmp_path, *a), cut_into(tmp_path, *b)
    for box in blocks(sides, Sizes(block_bytes=1 << 19)):
        np.testing.assert_array_equal(*(side.read(box) for side in sides))
    assert sum(decoded) / VALUES.nbytes == pytest.approx(passes, abs=0.01)


def test_the_blocks_of_large_chunks_take_turns_so_that_threads_decode_at_once(tmp_path):
    chunk = stored(tmp_path / "w").tensor
    parts = [pieces.Piece((n * 2048, 0), chunk) for n in range(2)]
    planned = blocks([pieces.join((4096, 1024), VALUES.dtype, parts, "")], Sizes(2 << 20))
    assert [box[0].start for box in planned] == [0, 2048, 512, 2560, 1024, 3072, 1536, 3584]


@pytest.mark.parametrize("codec", COMPRESS)
def test_a_short_stream_keeps_its_first_rows_and_fails_its_check(tmp_path, codec):
    stored(path := tmp_path / "w", codec=codec)
    os.truncate(path, path.stat().st_size // 2)
    variable = Variable("w", "w", tensor_in(path, VALUES.shape, codec))
    np.testing.assert_array_equal(variable[:9], VALUES[:9])
    for read in (lambda: variable[-1], lambda: variable[...], variable.tensor.frame.verify):
        with pytest.raises(CheckpointError, match="ends early"):
            read()


def test_a_stream_that_is_too_long_is_damage(tmp_path):
    stored(tmp_path / "w")
    with pytest.raises(CheckpointError, match="holds more than"):
        tensor_in(tmp_path / "w", (10, 1024)).read_all()


@pytest.mark.parametrize("codec", COMPRESS)
def test_a_checksum_is_verified_where_the_stream_has_one(tmp_path, codec):
    noise = np.random.default_rng(0).bytes(4000)
    compress = zstandard.ZstdCompressor(write_checksum=True).compress
    data = bytearray((compress if codec == "zstd" else gzip.compress)(noise))
    data[2000] ^= 1
    (tmp_path / "w").write_bytes(data)
    with pytest.raises(CheckpointError, match="check"):
        tensor_in(tmp_path / "w", (1000,), codec).read_all()


def test_held_values_do_not_outlive_their_file(tmp_path):
    variable = stored(tmp_path / "w")
    variable[:2]
    stored(tmp_path / "w", VALUES[::-1])
    with pytest.raises(CheckpointError, match="rewritten"):
        variable[:2]


def test_a_window_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WINDOW_BYTES", 1 << 16)
    with pytest.raises(CheckpointError, match="window over the limit"):
        stored(tmp_path / "w")[0]
