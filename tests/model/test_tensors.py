"""Pieces, computed tensors, validation and the cache of decoded values."""

import itertools
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.errors import Damaged, Gone, Incomplete, TooLarge
from tb_ckpt_plugin.model import boxes, pieces, validation
from tb_ckpt_plugin.model.decoded_cache import DecodedCache
from tb_ckpt_plugin.model.encodings import RawTensor
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.tensor import Computed, Unreadable
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.storage import files
from tests.support import bundles

INT = np.dtype(np.int32)
WHOLE = np.arange(400 * 500, dtype=INT).reshape(400, 500)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("raw") / "values"
    WHOLE.tofile(path)
    return files.look_up(str(path))


def piece(file, row, column, shape):
    offset = 4 * int(WHOLE[row, column])
    return Piece((row, column), RawTensor(shape, INT, file, offset, WHOLE.strides))


def test_one_cell_of_a_hundred_thousand_pieces_looks_at_one_of_them(file):
    looked_at = []

    class Counted(Piece):
        def __iter__(self):
            looked_at.append(self.origin)
            return super().__iter__()

    origins = itertools.product(range(400), range(0, 500, 2))
    parts = [Counted(*piece(file, *origin, (1, 2))) for origin in origins]
    tensor = pieces.join(WHOLE.shape, INT, parts, "w")
    looked_at.clear()
    assert Variable("w", "w", tensor)[317, 123] == WHOLE[317, 123]
    assert looked_at == [(317, 122)]
    assert len(tensor.identity()) == 32


@given(seed=st.integers(0, 1000), index=basic_indices((40, 50)))
def test_uneven_pieces_read_as_the_whole(file, seed, index):
    chance, parts = np.random.default_rng(seed), [((0, 0), (40, 50))]
    for _ in range(12):
        origin, shape = map(np.array, parts.pop(chance.integers(len(parts))))
        along = np.eye(2, dtype=int)[chance.integers(2)]
        cut = along * chance.integers(shape @ along + 1)
        parts += [(origin, shape * (1 - along) + cut), (origin + cut, shape - cut)]
    made = [piece(file, *map(int, origin), tuple(map(int, shape))) for origin, shape in parts]
    variable = Variable("w", "w", pieces.join((40, 50), INT, made, "w"))
    bundles.assert_same(variable[index], WHOLE[:40, :50][index])


@pytest.mark.parametrize(
    "parts",
    [
        [(0, 0, (2, 4))],
        [(0, 0, (2, 4)), (0, 0, (2, 4))],
        [(0, 0, (2, 4)), (1, 0, (2, 4))],
        [(0, 0, (2, 4)), (0, 0, (4, 2))],
        [(0, 0, (2, 4)), (3, 0, (2, 4))],
    ],
)
def test_pieces_must_cover_the_shape_exactly_once(file, parts):
    with pytest.raises(Damaged, match="do not make up"):
        pieces.join((4, 4), INT, [piece(file, *part) for part in parts], "w")


def test_a_missing_piece_is_a_problem_and_hides_no_other(file):
    lost = Piece((2, 0), Unreadable((2, 4), INT, Incomplete("rank 1 is missing")))
    variable = Variable("w", "w", pieces.join((4, 4), INT, [piece(file, 0, 0, (2, 4)), lost], "w"))
    assert str(variable.problem) == "rank 1 is missing"
    bundles.assert_same(variable[:2], WHOLE[:2, :4])
    with pytest.raises(Incomplete):
        variable[1:3]


class RowScaled(Computed):
    def __init__(self, values, scales, factor):
        super().__init__(values.shape, np.dtype(float), (values, scales), factor)

    def input_boxes(self, box):
        return zip(self.inputs, (box, box[:1]), strict=True)

    def read(self, box):
        values, scales = (tensor.read(part) for tensor, part in self.input_boxes(box))
        return values * scales[:, None] * self.parameters()


def test_a_computed_tensor_answers_from_its_inputs(tmp_path):
    np.savez(tmp_path / "m.npz", w=WHOLE, scale=np.arange(400.0))
    inputs = [variable.tensor for variable in open_checkpoint(tmp_path / "m.npz")]
    tensor, rows = RowScaled(*inputs, 2), (range(3, 5), range(500))
    bundles.assert_same(tensor.read(rows), WHOLE[3:5] * np.array([[6.0], [8.0]]))
    assert tensor.bytes_to_read(rows) == 2 * (2000 + 8)
    assert tensor.bytes_to_read() == sum(
        found.size for found in tensor.ranges_to_prefetch(boxes.whole(tensor.shape))
    )
    assert tensor.is_checksummed()
    assert len(set(tensor.checks())) == 2
    assert pickle.loads(pickle.dumps(RowScaled(*inputs, 2))).identity() == tensor.identity()
    assert len({t.identity() for t in (tensor, RowScaled(*inputs, 3), *inputs)}) == 4
    (tmp_path / "m.npz").unlink()
    with pytest.raises(Gone):
        tensor.require_current()


def test_a_compressed_tensor_is_one_block_and_a_cell_costs_all_of_it(tmp_path):
    np.savez_compressed(tmp_path / "m.npz", w=WHOLE)
    tensor = open_checkpoint(tmp_path / "m.npz")["w"].tensor
    assert Permuted(tensor, (1, 0)).block_shape() == (500, 400)
    assert tensor.bytes_to_read((range(1), range(1))) == tensor.bytes_to_read() < WHOLE.nbytes


def test_variables_are_frozen_and_validated(file):
    a, b = (Variable(key, "fc.3/m:0", piece(file, 0, 0, (2, 2)).tensor, slot="m") for key in "ab")
    with pytest.raises(AttributeError):
        a.name = "other"
    assert (a.parsed_name.leaf, a.parsed_name.layers, a.parsed_name.slot) == ("m", (3,), "m")
    checked = validation.checked_variables([a, b], "path")
    assert [v.name for v in checked] == ["fc.3/m:0#1of2", "fc.3/m:0#2of2"]
    with pytest.raises(Damaged, match="two keys"):
        validation.checked_variables([a, a], "path")
    with pytest.raises(TooLarge, match="axes"):
        validation.checked_variables([Variable("a", "a", RawTensor((1,) * 33, INT, file, 0))], "p")


def test_the_cache_charges_what_an_entry_holds(file):
    cache = DecodedCache(capacity=100_000)
    for key in range(10):
        cache.get(key, file, lambda: np.array([b"x" * 30_000], object))
    assert 90_000 < cache.bytes_held <= 100_000


def test_an_oversized_tensor_is_decoded_once_and_dropped_when_idle(file):
    cache, decoded = DecodedCache(capacity=1000, idle_seconds=0.3), []

    def read(side):
        return cache.get(side, file, lambda: decoded.append(side) or WHOLE)

    with ThreadPoolExecutor(4) as threads:
        assert all(values is WHOLE for values in threads.map(read, "ab" * 20))
    assert sorted(decoded) == ["a", "b"]
    deadline = time.monotonic() + 30
    while cache.bytes_held and time.monotonic() < deadline:
        time.sleep(0.05)
    assert cache.bytes_held == 0
