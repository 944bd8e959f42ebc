"""A variable through many saves, from one read of each byte."""

import os

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured as as_matrix

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.analysis.compare.pairing import Pair
from tb_ckpt_plugin.analysis.history.cells import CELL
from tb_ckpt_plugin.analysis.history.step_stats import Step, measure
from tb_ckpt_plugin.analysis.history.vanishing_rows import FindVanishing, VanishingRows
from tb_ckpt_plugin.analysis.tensor.differences import Differ
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.ledger import Ledger
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.engine import Engine
from tests.support import bundles
from tests.support.bundles import normal, opened

SHAPES = {"scalar": (), "empty": (0, 3), "small": (9, 4), "medium": (90, 90), "large": (500, 300)}
BYTES = 4 * sum(int(np.prod(shape)) for shape in SHAPES.values())
LARGE_BYTES = 4 * 500 * 300


class SinglySizes(Sizes):
    small_elements = 0


def save(tmp_path, step):
    values = {name: np.asarray(normal(*shape, seed=step)) for name, shape in SHAPES.items()}
    return bundles.save(tmp_path / f"c-{step}", values)


def steps(prefixes):
    """Each save is compared with the previous and the first."""
    saves = [open_checkpoint(prefix) for prefix in prefixes]

    def pairs(a, b):
        return {v.name: [Pair(a[v.name], v)] for v in b.variables} if b is not saves[0] else {}

    return [
        Step(c.variables, pairs(saves[i - 1], c), pairs(saves[0], c)) for i, c in enumerate(saves)
    ]


def cells(measured):
    own = np.frombuffer(measured.stats.cells, CELL)
    return {info.name: cell for info, cell in zip(measured.stats.variables, own, strict=True)}


def test_one_read_gives_what_separate_scans_give(tmp_path, any_scanner, local_reads):
    run, ledger = steps([save(tmp_path, step) for step in range(5)]), Ledger()
    local_reads.clear()
    found = measure(run, ledger, any_scanner)
    for check in {c for step in run for v in step.variables for c in v.tensor.checks()}:
        ledger.verify(check)
    assert 5 * BYTES <= sum(local_reads) < 5.1 * BYTES
    for step, measured in zip(run, found, strict=True):
        own = cells(measured)
        for v in step.variables:
            np.testing.assert_equal(own[v.name]["norm"], any_scanner.one(Summarize(v.tensor)).l2)
        for key in ("previous", "reference"):
            for name, [pair] in getattr(step, key).items():
                expected = any_scanner.one(Differ(*pair.tensors())).rel_l2
                np.testing.assert_equal(own[name][key]["relative"], expected)


def test_a_new_save_costs_only_itself_and_its_baselines(tmp_path, local_reads):
    prefixes = [save(tmp_path, step) for step in range(6)]
    scanner = Engine(cache=DiskCache(tmp_path / "cache")).scanner()
    measure(steps(prefixes[:5]), None, scanner)
    run = steps(prefixes)
    local_reads.clear()
    last = cells(measure(run, None, scanner)[-1])["large"]
    # Small variables are cached only with their whole step, which `read_table` does.
    assert sum(local_reads) == 3 * LARGE_BYTES + 6 * (BYTES - LARGE_BYTES)
    local_reads.clear()
    before, after = run[-1].previous["large"][0].tensors()
    assert scanner.one(Differ(before, after)).rel_l2 == last["previous"]["relative"]
    assert scanner.one(Summarize(after)).l2 == last["norm"]
    assert not local_reads


def test_a_lost_save_spoils_only_what_needs_it(tmp_path, any_scanner):
    prefixes = [save(tmp_path, step) for step in range(4)]
    run = steps(prefixes)
    os.unlink(f"{prefixes[1]}.data-00000-of-00001")
    found = measure(run, None, any_scanner)
    for name in ("small", "medium", "large"):
        own = [cells(measured)[name] for measured in found]
        assert [cell["unreadable"] for cell in own] == [False, True, False, False]
        assert [cell["previous"]["relative"] > 0 for cell in own] == [False, False, False, True]
        assert [cell["reference"]["relative"] > 0 for cell in own] == [False, False, True, True]
    assert [measured.is_compared for measured in found[2:]] == [False, True]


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
    variable, ledger = open_checkpoint(path)["w"], Ledger()
    tensor = variable.tensor
    local_reads.clear()
    measure([Step([variable], {}, {})], ledger, any_scanner)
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
def test_vanishing_rows(tmp_path, any_scanner, dtype, width):
    a = np.abs(normal(70, width)) + 1
    b = a * 2
    a[10:14] = a[60:] = b[10:14] = b[60:] = 1e-21
    a[20] = b[20] = 0
    b[11, 0], b[12, 2] = np.nan, 1
    tensors = {"a": a.astype(dtype), "b": b.astype(dtype), "zero": np.zeros_like(a, dtype)}
    assert [any_scanner.one(FindVanishing(v.tensor)) for v in opened(tmp_path / "c", tensors)] == [
        VanishingRows(15, [[10, 14], [20, 21], [60, 70]]),
        VanishingRows(13, [[10, 11], [13, 14], [20, 21], [60, 70]]),
        VanishingRows(0, []),
    ]


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, ml_dtypes.bfloat16, np.int8, np.int64, np.complex64]
)
def test_small_variables_get_the_same_cells_together_as_singly(tmp_path, dtype):
    def values(step):
        moving, still = normal(24, dtype=float, seed=step) * 20, normal(24, dtype=float) * 20
        found = {
            "fc/bias": np.where(np.arange(24) < 9, still, moving),
            "fc/bias/Adam": np.where(np.arange(24) < 5, still * 0.9**step, moving),
            "fc/kernel": moving.reshape(4, 6),
            "frozen": still,
            "from_zero": moving * step,
            "grown": moving[: 3 + step],
            "scalar": moving[0],
        }
        if dtype not in (np.int8, np.int64):
            found["spoiled"] = np.where(np.arange(24) == step + 7, np.nan, moving).reshape(6, 4)
            found["ruined"] = moving * (np.nan if step else 1)
            found["mask"] = np.where(still > 0, -np.inf, 0)
        found = {name: np.asarray(each).astype(dtype) for name, each in found.items()}
        return {**found, "cast": moving.astype(np.float16 if step else np.float32)}

    run = steps([bundles.save(tmp_path / f"c-{step}", values(step)) for step in range(3)])
    singly = measure(run, None, Scanner(sizes=SinglySizes()))
    for together, alone in zip(measure(run, None, Scanner()), singly, strict=True):
        own, expected = (np.frombuffer(each.stats.cells, CELL) for each in (together, alone))
        np.testing.assert_allclose(as_matrix(own, float), as_matrix(expected, float), rtol=1e-12)
        assert together.stats.first_non_finite == alone.stats.first_non_finite
        assert together.stats.former_shapes == alone.stats.former_shapes


def test_a_corrupt_small_variable_spoils_no_neighbour(tmp_path):
    prefix = bundles.save(tmp_path / "c", {name: np.full(8, 2.0, np.float32) for name in "abc"})
    bundles.flip(f"{prefix}.data-00000-of-00001", 40)
    [found] = measure(steps([prefix]), Ledger(), Scanner())
    assert list(found.errors) == ["b"]
    assert [cells(found)[name]["high"] for name in "ac"] == [2, 2]
