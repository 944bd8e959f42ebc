"""A variable through many saves, from one read of each byte."""

import os

import ml_dtypes
import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.analysis.tensor.differences import Differ
from tb_ckpt_plugin.analysis.tensor.lines import UnchangedLines, VanishingRows
from tb_ckpt_plugin.analysis.tensor.samples import sampled
from tb_ckpt_plugin.analysis.tensor.series import Save, measure_series
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.engine import Engine
from tests.support import bundles
from tests.support.bundles import normal, opened

SHAPES = {"scalar": (), "empty": (0, 3), "small": (9, 4), "medium": (90, 90), "large": (500, 300)}
BYTES = 4 * sum(int(np.prod(shape)) for shape in SHAPES.values())


def save(tmp_path, step):
    values = {name: np.asarray(normal(*shape, seed=step)) for name, shape in SHAPES.items()}
    return bundles.save(tmp_path / f"c-{step}", values)


def series(prefixes):
    """Each save is compared with the previous and the first."""
    saves = [open_checkpoint(prefix) for prefix in prefixes]
    return [
        [Save(c[name].tensor, (i - 1, 0) if i else (None, None)) for i, c in enumerate(saves)]
        for name in SHAPES
    ]


def test_one_read_gives_what_separate_scans_give(tmp_path, any_scanner, local_reads):
    variables, ledger = series([save(tmp_path, step) for step in range(5)]), Ledger()
    local_reads.clear()
    found = list(
        measure_series(variables, any_scanner, unchanged=True, vanishing=True, ledger=ledger)
    )
    for check in {c for saves in variables for each in saves for c in each.tensor.checks()}:
        ledger.verify(check)
    assert 5 * BYTES <= sum(local_reads) < 5.1 * BYTES
    for saves, stats in zip(variables, found, strict=True):
        for (tensor, baselines), own in zip(saves, stats, strict=True):
            assert own.summary == any_scanner.one(Summarize(tensor))
            assert own.differences == [
                None if i is None else any_scanner.one(Differ(saves[i].tensor, tensor))
                for i in baselines
            ]


def test_a_new_save_costs_only_itself_and_its_baselines(tmp_path, local_reads):
    prefixes = [save(tmp_path, step) for step in range(6)]
    scanner = Engine(cache=DiskCache(tmp_path / "cache")).scanner()
    list(measure_series(series(prefixes[:5]), scanner))
    variables = series(prefixes)
    local_reads.clear()
    *_, large = measure_series(variables, scanner)
    assert sum(local_reads) == 3 * BYTES
    local_reads.clear()
    previous, last = (each.tensor for each in variables[-1][-2:])
    assert scanner.one(Differ(previous, last)) == large[-1].differences[0]
    assert scanner.one(Summarize(last)) == large[-1].summary
    assert not local_reads


def test_a_lost_save_spoils_only_what_needs_it(tmp_path, any_scanner):
    prefixes = [save(tmp_path, step) for step in range(4)]
    variables = series(prefixes)[2:]
    os.unlink(f"{prefixes[1]}.data-00000-of-00001")
    for stats in measure_series(variables, any_scanner):
        results = [[own.summary, *own.differences] for own in stats]
        assert [[isinstance(result, CheckpointError) for result in row] for row in results] == [
            [False, False, False],
            [True, True, True],
            [False, True, False],
            [False, False, False],
        ]


def test_a_baseline_outside_the_series(tmp_path, any_scanner):
    values = normal(200, 300)
    a, b = (v.tensor for v in opened(tmp_path / "c", {"a": values, "b": 3 * values.T.copy()}))
    [[own]] = measure_series([[Save(a, (None, Permuted(b, (1, 0))))]], any_scanner)
    assert (own.differences[0], own.differences[1].rel_l2) == (None, pytest.approx(2 / 3))


@pytest.mark.parametrize("layout", ["bundle", "parts", "npz", "compressed npz"])
@pytest.mark.parametrize("is_damaged", [False, True])
def test_checksums_come_from_the_same_read(tmp_path, any_scanner, local_reads, layout, is_damaged):
    values, path = normal(400, 300), tmp_path / "c"
    data = f"{path}.data-00000-of-00001"
    if layout == "bundle":
        bundles.save(path, {"w": values})
    elif layout == "parts":
        parts = [(slice(0, 400), slice(start, start + 100)) for start in (0, 100, 200)]
        bundles.save_in_parts(path, "w", values, parts)
    else:
        path = data = tmp_path / "c.npz"
        (np.savez if layout == "npz" else np.savez_compressed)(path, w=values)
    if is_damaged:
        bundles.flip(data, 300_000)
    tensor, ledger = open_checkpoint(path)["w"].tensor, Ledger()
    local_reads.clear()
    list(measure_series([[Save(tensor)]], any_scanner, ledger=ledger))
    if is_damaged:
        with pytest.raises(CheckpointError) as caught:
            [ledger.verify(check) for check in tensor.checks()]
        assert caught.value.code == "damaged"
    else:
        assert len([ledger.verify(check) for check in tensor.checks()]) >= 1
        assert sum(local_reads) < 1.02 * values.nbytes


@pytest.mark.parametrize("width", [6, 5000], ids=["narrow", "wide"])
@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
)
def test_unchanged_and_vanishing_lines(tmp_path, any_scanner, dtype, width):
    a = np.abs(normal(70, width)) + 1
    b = a * 2
    b[[3, 50, 51]], b[:, [1, -1]] = a[[3, 50, 51]], a[:, [1, -1]]
    a[10:14] = a[60:] = b[10:14] = b[60:] = 1e-21
    a[20] = b[20] = 0
    b[11, 0], b[12, 2] = np.nan, 1
    tensors = {"a": a.astype(dtype), "b": b.astype(dtype), "zero": np.zeros_like(a, dtype)}
    a, b, zero = (v.tensor for v in opened(tmp_path / "c", tensors))
    [[first, second, blank]] = measure_series(
        [[Save(a), Save(b, (0,)), Save(zero)]], any_scanner, unchanged=True, vanishing=True
    )
    assert (first.unchanged, second.unchanged) == (None, UnchangedLines(rows=16, columns=2))
    assert first.vanishing == VanishingRows(15, [[10, 14], [20, 21], [60, 70]])
    assert second.vanishing == VanishingRows(13, [[10, 11], [13, 14], [20, 21], [60, 70]])
    assert blank.vanishing == VanishingRows(0, [])


def test_a_sample_takes_the_same_few_blocks_of_both_sides(tmp_path, local_reads):
    values = normal(1500, 700)
    a, b, t, bias = (
        v.tensor
        for v in opened(tmp_path / "c", {"a": values, "b": 2 * values, "t": values.T, "z": [1.0]})
    )
    local_reads.clear()
    found = Scanner().one(Differ(*sampled([a, b], 8000, 4)))
    assert (found.rel_l2, found.changed) == (1, found.size)
    assert 4000 <= found.size <= 8000
    assert (len(local_reads), sum(local_reads)) == (8, 8 * found.size)
    assert not Scanner().one(Differ(*sampled([a, Permuted(t, (1, 0))]))).changed
    assert sampled([a])[0].identity() == sampled([a, b])[0].identity() != a.identity()
    assert sampled([bias]) == [bias]
