import numpy as np
import pytest

from tb_ckpt_plugin import compare, open_checkpoint
from tb_ckpt_plugin.analysis.layers import parts
from tb_ckpt_plugin.analysis.layers.figures import OF_VALUES
from tb_ckpt_plugin.analysis.layers.grid import MeasuredModel
from tb_ckpt_plugin.model.text import to_json
from tb_ckpt_plugin.questions import whole_model
from tb_ckpt_plugin.questions.common import Filter
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import save_sparse

RANDOM = np.random.default_rng(0)
ORACLES = {
    "size": np.size,
    "rms": lambda x: np.sqrt(np.mean(x**2)),
    "largest": lambda x: np.abs(x).max(),
    "zeros": lambda x: np.mean(x == 0),
}


def values(*shape):
    return (RANDOM.normal(size=shape) * (RANDOM.random(shape) > 0.3)).astype(np.float32)


def joined(tensors, *words):
    chosen = [x.ravel() for name, x in tensors.items() if all(word in name for word in words)]
    return np.concatenate(chosen).astype(np.float64)


@pytest.fixture
def measured(tmp_path):
    def measure(tensors, figure):
        np.savez(tmp_path / "model-1.npz", **tensors)
        variables = open_checkpoint(tmp_path / "model-1.npz").variables
        return MeasuredModel(parts.of_variables(variables), OF_VALUES[figure], Scanner())

    return measure


def experts_model():
    tensors = {"embed.weight": values(9, 4)}
    for layer in range(3):
        tensors |= {f"h.{layer}.attn.weight": values(4, 4), f"h.{layer}.attn.bias": values(4)}
        tensors |= {f"h.{layer}.experts.{n}.up.weight": values(4, 6) for n in range(5)}
    return tensors


@pytest.mark.parametrize("figure", ORACLES)
def test_roll_ups_equal_numpy(measured, figure):
    tensors = experts_model()
    model = measured(tensors, figure)
    overview = model.overview("matrices")
    [grid], [embed] = overview.grids, overview.scopes
    assert [row.component for row in grid.rows] == ["attn", "experts.*.up"]
    for cell, words in (
        (overview.total, ()),
        (embed.cell, ("embed",)),
        (grid.rows[1].cells[2], ("h.2.experts",)),
        (grid.rows[0].total, ("attn.weight",)),
        (grid.columns[1].total, ("h.1.", "weight")),
        (model.experts("h.1", "matrices").rows[0].cells[3], ("h.1.experts.3",)),
        (model.overview("vectors").grids[0].rows[0].cells[0], ("h.0.attn.bias",)),
    ):
        assert cell.value == pytest.approx(ORACLES[figure](joined(tensors, *words)), rel=1e-6)


def test_one_nan_marks_every_cell_that_holds_it(measured):
    tensors = experts_model()
    tensors["h.1.experts.4.up.weight"][0, 0] = np.nan
    overview = measured(tensors, "rms").overview("matrices")
    cells = overview.grids[0].rows[1].cells
    assert [cell.marks for cell in cells] == [{}, {"nan": 1}, {}]
    assert cells[1].variable == "h.1.experts.4.up.weight"
    assert overview.total.marks == {"nan": 1}


@pytest.mark.parametrize("axis", [0, 1])
def test_scanned_layers_are_taken_apart(measured, axis):
    kernel, scale = (np.moveaxis(x, 0, axis) for x in (values(3, 5, 6), values(3, 4)))
    tensors = {"decoder/layers/mlp/kernel": kernel, "decoder/layers/norm/scale": scale}
    [grid] = measured(tensors, "largest").overview("matrices").grids
    assert (grid.family, len(grid.columns)) == ("decoder/layers.N", 3)
    cell = grid.rows[0].cells[2]
    assert cell.value == np.abs(kernel.take(2, axis)).max()
    assert (cell.variable, cell.selection) == ("decoder/layers/mlp/kernel", ("2", ":, 2")[axis])


@pytest.mark.parametrize("name", ["mlp.experts.up_proj", "ffn_up_exps.weight"])
def test_stacked_experts_open_singly(measured, name):
    tensors = {f"h.{layer}.{name}": values(5, 4, 6) for layer in range(2)}
    tensors[f"h.1.{name}"][3, 0, 0] = np.nan
    model = measured(tensors, "largest")
    [row] = model.overview("matrices").grids[0].rows
    assert row.has_experts
    assert row.cells[0].value == np.abs(tensors[f"h.0.{name}"]).max()
    [row] = model.experts("h.1", "matrices").rows
    assert row.cells[2].value == np.abs(tensors[f"h.1.{name}"][2]).max()
    assert [cell.marks for cell in row.cells] == [{}, {}, {}, {"nan": 1}, {}]
    assert (row.cells[3].variable, row.cells[3].selection) == (f"h.1.{name}", "3")


def test_a_comparison_shows_which_stacked_expert_moved():
    a = {f"h.{layer}.experts.up_proj": values(3, 4, 6) for layer in range(2)}
    b = a | {"h.1.experts.up_proj": a["h.1.experts.up_proj"] * np.float32([[[1]], [[1]], [[1.5]]])}
    measured = whole_model.of_change(compare(a, b), "rel_l2", Scanner(), consent=False)
    [row] = measured.describe(layer="h.1").experts.rows
    assert [cell.value for cell in row.cells] == pytest.approx([0, 0, 0.5])


@pytest.mark.parametrize(("axis", "selection"), [(0, "2, 4"), (1, "4, 2")])
def test_experts_within_scanned_layers(measured, axis, selection):
    kernel, scale = (np.moveaxis(x, 0, axis) for x in (values(3, 5, 6, 7), values(3, 4)))
    model = measured({"layers/experts/kernel": kernel, "layers/norm/scale": scale}, "largest")
    cell = model.experts("layers.2", "matrices").rows[0].cells[4]
    assert (cell.value, cell.selection) == (np.abs(kernel.take(2, axis)[4]).max(), selection)


def test_a_mask_gets_no_mark_but_an_overflow_does(measured):
    mask = np.triu(np.full((4, 4), -np.inf, "f4"), 1)
    scopes = measured({"causal": mask, "fc.weight": mask}, "rms").overview("matrices").scopes
    assert {line.scope: line.cell.marks for line in scopes} == {"causal": {}, "fc": {"nan": 1}}


def test_a_model_without_repetition_is_a_list_by_scope(measured):
    tensors = {"body.weight": values(3, 3), "body.bias": values(3), "temperature": values(1)}
    overview = measured(tensors, "size").overview("matrices")
    assert not overview.grids
    assert {line.scope: line.cell.value for line in overview.scopes} == {
        "body": 12,
        "temperature": 1,
    }


def test_the_answer_stays_small_and_counts_everything():
    names = [
        f"h.{n}.part{chr(97 + c % 26) * (1 + c // 26)}.w" for n in range(300) for c in range(60)
    ]
    many = [parts.Part(name, (2, 2), ()) for name in names]
    overview = MeasuredModel(many, OF_VALUES["size"], Scanner()).overview("matrices")
    [grid] = overview.grids
    assert sum(cell.value for row in grid.rows for cell in row.cells) == 4 * len(names)
    assert (grid.columns[0].label, grid.rows[-1].component) == ("0\N{EN DASH}2", "13 others")
    assert len(to_json(overview)) < 200_000


def test_a_huge_model_is_not_scanned_unasked(tmp_path, local_reads):
    save_sparse(tmp_path / "run/c-1", (1 << 26, 1 << 12))
    checkpoint = open_checkpoint(tmp_path / "run")
    size, rms = (
        whole_model.of_values(checkpoint, Filter(), figure, Scanner(), consent=False).describe()
        for figure in ("size", "rms")
    )
    assert size.overview.total.value == 1 << 38
    assert (rms.overview, rms.scan_bytes) == (None, 1 << 40)
    assert sum(local_reads) < 1 << 20


def test_a_layer_with_one_output_is_among_the_matrices(measured):
    shapes = {"dense_1/kernel": (4, 4), "dense_2/kernel": (4, 1), "dense_2/gain": (1, 4)}
    model = measured({name: values(*shape) for name, shape in shapes.items()}, "size")
    [row] = model.overview("matrices").grids[0].rows
    assert [cell.value for cell in row.cells] == [16, 4]
