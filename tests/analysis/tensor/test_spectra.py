import json
import tracemalloc

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, limits, open_checkpoint, spectrum
from tb_ckpt_plugin.analysis.tensor import spectra
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.formats.in_memory import checkpoint_of
from tb_ckpt_plugin.questions import whole_model
from tb_ckpt_plugin.questions.common import Filter
from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.budget import Budget
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.jobs import Held
from tests.support import sparse
from tests.support.blocks import transformer

RANDOM = np.random.default_rng(0)


def with_values(values, rows):
    left, right = (
        np.linalg.qr(RANDOM.normal(size=(n, len(values))))[0] for n in (rows, len(values))
    )
    return (left * values) @ right.T


def tensor(values):
    return checkpoint_of({"w": values})["w"].tensor


def svd(values):
    return np.linalg.svd(values.astype(np.result_type(values, float)), compute_uv=False)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose, lambda m: m * 1e250, lambda m: m * 1j])
def test_small_values_are_exact_too(turn, any_scanner):
    matrix = turn(with_values(np.logspace(0, -9, 40), 700))
    found, expected = spectra.spectrum(tensor(matrix), any_scanner), svd(matrix)
    np.testing.assert_allclose(found.values, expected, rtol=1e-5)
    energy = np.cumsum((expected / expected[0]) ** 2)
    for figures in (found, spectra.ranks(tensor(matrix), any_scanner)):
        assert figures.largest == pytest.approx(expected[0], rel=1e-9)
        assert figures.stable_rank == pytest.approx(energy[-1], rel=1e-9)
        assert figures.rank_90 == 1 + np.argmax(energy >= 0.9 * energy[-1])


def test_a_low_rank_change_and_its_rounding():
    base = RANDOM.normal(size=(60, 90)).astype(np.float32)
    tuned = (base + RANDOM.normal(size=(60, 3)) @ RANDOM.normal(size=(3, 90))).astype(np.float32)
    found = spectrum(tuned, minus=base)
    np.testing.assert_allclose(found, svd(tuned.astype(float) - base), rtol=1e-5)
    assert (found.estimated, type(found.sum()), type(found * 2)) == (False, np.float64, np.ndarray)
    assert found[3] < 1e-6 * found[2]
    assert not spectrum(base, base).any()


def test_a_kernel_has_one_spectrum_in_either_layout():
    kernel = RANDOM.normal(size=(16, 5, 3, 3))
    for laid_out in (kernel, kernel.transpose(2, 3, 1, 0)):
        np.testing.assert_allclose(spectrum(laid_out), svd(kernel.reshape(16, -1)))


def test_past_the_limit_the_leading_values_are_estimated_in_little_memory(monkeypatch):
    monkeypatch.setattr(limits, "EXACT_SPECTRUM_SIDE", 100)
    values = 1 / np.arange(1, 301)
    matrix = with_values(values, 12_000).astype(np.float32)
    tracemalloc.start()
    found = spectra.spectrum(tensor(matrix), Scanner(sizes=Sizes(block_bytes=1 << 20)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.estimated, len(found.values), found.rank_90) == (True, spectra.LEADING, 6)
    np.testing.assert_allclose(found.values, values[: spectra.LEADING], rtol=0.05)
    assert peak < matrix.nbytes / 2
    assert spectrum(matrix[:400]).estimated
    assert spectra.ranks(tensor(np.eye(200)), Scanner()).rank_90 is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([np.ones(4)], "two axes"),
        ([np.full((2, 2), np.nan)], "NaN"),
        ([np.ones((2, 3)), np.ones((3, 2))], "cannot be subtracted"),
    ],
)
def test_what_has_no_spectrum_says_why(arguments, cause):
    with pytest.raises(CheckpointError, match=cause):
        spectrum(*arguments)


def test_diff_gives_every_matrix_its_ranks(tmp_path, capsys, monkeypatch):
    base = transformer(0, layers=3)
    tuned = {name: values.copy() for name, values in base.items()}
    tuned["encoder.layer.1.key.weight"] += with_values(np.array([3.0, 2, 0.1]), 16) @ np.eye(3, 16)
    tuned["encoder.layer.2.key.weight"][0, 0] = np.nan
    for name, model in (("a", base), ("b", tuned)):
        np.savez(tmp_path / name, **model)

    def diff(*options):
        assert main(["diff", f"{tmp_path}/a.npz", f"{tmp_path}/b.npz", "--spectra", *options]) == 1
        return capsys.readouterr().out

    def key_cells():
        [grid] = json.loads(diff("--json", "--layers"))["layers"]["overview"]["grids"]
        return next(row["cells"] for row in grid["rows"] if row["component"] == "key")

    found = {row["name"]: row["spectrum"] for row in json.loads(diff("--json"))["rows"]}
    assert found["encoder.layer.1.key.weight"]["stable_rank"] == pytest.approx(13.01 / 9, 1e-5)
    assert (found["embed.weight"]["rank_90"], found["encoder.layer.1.key.bias"]) == (0, None)
    assert [(c["value"], c.get("marks")) for c in key_cells()] == [
        *((0, None), (2, None), (None, {"nan": 1}))
    ]
    printed = " ".join(diff().split())
    assert all(part in printed for part in ("1.4 2/16", "rank of 2 holds", "1 matrix could not"))
    assert ",2,False" in diff("--csv")

    monkeypatch.setenv("TB_CKPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(limits, "EXACT_SPECTRUM_SIDE", 8)
    assert "~2/16" in diff()
    assert key_cells()[1]["bound"] == "about"


def test_long_arithmetic_is_announced_before_any_reading(tmp_path, local_reads):
    [path] = sparse.write_run(tmp_path, sparse.layers(8, (4096, 4096)), [1])
    scanner = Scanner()

    def hold(estimate, look):
        raise Held(estimate)

    scanner.budget = Budget(30, hold)
    checkpoint = open_checkpoint(path)
    with pytest.raises(Held):
        whole_model.of_values(checkpoint, Filter(), "stable_rank", scanner, consent=False)
    with pytest.raises(Held):
        spectra.spectrum(checkpoint.variables[0].tensor, scanner)
    assert sum(local_reads) < 100_000
