"""Weights that a port cuts differently: by head, fused or stacked."""

import json
from pathlib import Path

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.questions import compare as comparing
from tb_ckpt_plugin.questions import views
from tests.support.ports import attention, fused, trained, weight, with_heads

SEPARATE = attention()
GROUPED = attention(key_width=8)


def conv1d(tensors):
    return {name.replace("o_proj", "c_proj"): x.T for name, x in tensors.items()}


#: How each stores the separate projections, and the projections that it is given.
PORTS = {
    "keras": (lambda x: with_heads(x, 4), SEPARATE),
    "flax under another name": (lambda x: with_heads(x, 2, "Attention_0", "out"), SEPARATE),
    "in_proj": (lambda x: fused(x, "in_proj_{}"), SEPARATE),
    "c_attn": (lambda x: conv1d(fused(x, "c_attn.{}")), SEPARATE),
    "grouped queries": (lambda x: fused(x, "qkv_proj.{}"), GROUPED),
    "interleaved": (lambda x: fused(x, "query_key_value.{}", groups=4), SEPARATE),
    "interleaved groups": (lambda x: fused(x, "linear_qkv.{}", groups=2), GROUPED),
}


def statuses(result):
    return {row.status for row in result.rows}


def with_swapped(tensors, one, other):
    names = {one: other, other: one}
    return {f"{n[:5]}{names.get(n[5], n[5])}{n[6:]}": x for n, x in tensors.items()}


@pytest.mark.parametrize(("port", "model"), PORTS.values(), ids=PORTS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_right_port_is_identical_and_swapped_keys_and_values_are_not(saved, port, model, order):
    sides = [saved(model), saved(port(model))][::order]
    result = compare(*sides)
    assert result.verdict.startswith("All 8 weights are identical, assuming ")
    assert len({row.name for row in result.rows}) == 8
    for row in comparing.table(result).rows:
        spelled = [view.text if view else "" for view in (row.view_a, row.view_b)]
        ref = views.TensorRef(
            "", "", row.a.name, variable_b=row.b.name, view_a=spelled[0], view_b=spelled[1]
        )
        for shown, side, info, text in zip(
            views.sides(*sides, ref), sides, (row.a, row.b), spelled, strict=True
        ):
            by_numpy = eval(f"x{text}", {"x": side[info.name][...]})
            np.testing.assert_array_equal(shown.read_all(), by_numpy)

    result = compare(*[saved(model), saved(port(with_swapped(model, "k", "v")))][::order])
    assert sorted(row.status for row in result.rows) == ["changed"] * 4 + ["identical"] * 4
    assert "have swapped their contents" in result.verdict
    assert result.verdict.startswith("4 of 8 weights changed")


@pytest.mark.parametrize("name", ["keras", "in_proj", "c_attn", "interleaved"])
def test_a_port_that_went_on_training_still_pairs(saved, name):
    port, model = PORTS[name]
    rows = compare(saved(model), saved(port(trained(model)))).rows
    assert [row.rel_l2 < 0.1 for row in rows] == [True] * 8


@pytest.mark.parametrize("name", ["keras", "flax under another name", "in_proj"])
def test_heads_in_the_wrong_order_are_changed(saved, name):
    port, model = PORTS[name]
    mixed = model["attn.k_proj.weight"].reshape(4, 4, 16).transpose(1, 0, 2).reshape(16, 16)
    result = compare(saved(model), saved(port(model | {"attn.k_proj.weight": mixed})))
    unlike = {row.name: row.status for row in result.rows if row.status != "identical"}
    assert unlike == {"attn.k_proj.weight": "changed"}


def test_heads_against_a_fused_matrix_under_unrelated_names(saved):
    result = compare(saved(with_heads(SEPARATE, 4, "mha")), saved(fused(SEPARATE, "in_proj_{}")))
    assert statuses(result) == {"identical"}


def test_interleaving_is_never_assumed_to_make_a_match(saved):
    wrongly = compare(saved(SEPARATE), saved(fused(SEPARATE, "in_proj_{}", groups=4)))
    assert sum(row.status == "changed" for row in wrongly.rows) == 6
    forgotten = compare(saved(SEPARATE), saved(fused(SEPARATE, "query_key_value.{}")))
    assert [row.name for row in forgotten.rows if row.status == "only_b"] == [
        "attn.query_key_value.weight",
        "attn.query_key_value.bias",
    ]


def test_two_fused_models_stay_whole(saved):
    model = fused(SEPARATE, "qkv.{}") | attention("text")
    rows = compare(saved(model), saved({f"module.{n}": x for n, x in model.items()})).rows
    assert [row.name for row in rows] == list(model)


def test_stacked_layers_of_stacked_experts_with_gate_and_up_fused(saved):
    shapes = {"gate": (6, 4), "up": (6, 4), "down": (4, 6)}
    stacks = {role: weight(role, 2, 3, *shape) for role, shape in shapes.items()}
    apart = {
        f"layers.{layer}.mlp.experts.{expert}.{role}_proj.weight": x[layer, expert]
        for role, x in stacks.items()
        for layer, expert in np.ndindex(2, 3)
    }

    def stacked(*order):
        gate_up = np.concatenate([stacks[role] for role in order], axis=2)
        scope = "layers.mlp.experts"
        return saved({f"{scope}.gate_up_proj": gate_up, f"{scope}.down_proj": stacks["down"]})

    result = compare(stacked("gate", "up"), saved(apart))
    assert result.verdict.startswith("All 18 weights are identical, assuming ")
    assert result.rows[3].name == "layers.mlp.experts.gate_up_proj[0][1][up]"
    assert "12 of 18 weights changed" in compare(stacked("up", "gate"), saved(apart)).verdict


@pytest.mark.parametrize("axis", [0, 1])
def test_scanned_layers_against_a_port_that_has_them_apart(saved, axis, any_scanner):
    kernels = weight("kernels", 3, 150, 150)
    stack = saved({"layers/fc/kernel": np.moveaxis(kernels, 0, axis)})

    def apart(*order):
        return saved({f"layers.{n}.fc.weight": kernels[m].T for n, m in enumerate(order)})

    assert statuses(
        comparing.compare(stack, apart(0, 1, 2), comparing.CompareRequest(), any_scanner)
    ) == {"identical"}
    swapped = compare(stack, apart(0, 2, 1))
    assert [row.status for row in swapped.rows] == ["identical", "changed", "changed"]
    assert "layers/fc/kernel[1] and layers/fc/kernel[2] have swapped" in swapped.verdict


def test_an_lstm_has_two_biases_in_pytorch(saved):
    kernel, recurrent, first, second = (
        weight(*x) for x in [("k", 3, 8), ("r", 2, 8), ("i", 8), ("h", 8)]
    )
    torch = {"weight_ih": kernel.T, "weight_hh": recurrent.T, "bias_ih": first, "bias_hh": second}
    b = saved({f"lstm.{name}_l0": x for name, x in torch.items()})

    def keras(bias):
        cell = {"kernel": kernel, "recurrent_kernel": recurrent, "bias": bias}
        return saved({f"lstm/lstm_cell/{name}": x for name, x in cell.items()})

    assert statuses(compare(keras(first + second), b)) == {"identical"}
    assert [row.status for row in compare(b, keras(first)).rows][2:] == ["changed"]


def test_history_gives_a_fused_weight_the_change_of_all_its_parts(saved, capsys):
    before, after = (fused(x, "qkv.{}") for x in (SEPARATE, trained(SEPARATE)))
    runs = [str(Path(saved(tensors).path).parent) for tensors in (after, SEPARATE)]
    main(["history", runs[0], "--against", runs[1], "--json"])
    mapped, norm = json.loads(capsys.readouterr().out), np.linalg.norm
    assert mapped["columns"][0]["values"] == pytest.approx(
        [norm(after[name] - before[name]) / norm(before[name]) for name in mapped["variables"]]
    )


def test_a_pair_by_hand_takes_a_slice_a_shape_and_an_order(saved, diff):
    x = weight("x", 12, 4)
    a, b = saved({"all": x}), saved({"top": x[:8].T.reshape(4, 2, 4), "odd[0]": x[8:]})
    pairs = {"all[:8].T.reshape(4, 2, -1)": "top", "all[ 8: ]": "odd[0]"}
    result = compare(a, b, pairs=pairs)
    assert [row.name for row in result.rows] == ["all[:8]", "all[8:]"]
    assert result.verdict == "All 2 weights are identical."
    turned = ["--pair", "all[:8].view((2, 4, 4))", "top.permute(1, 2, 0)", "--exclude", "odd"]
    status, text = diff(a, b, *turned)
    assert status == 0
    assert "1 variable outside the filter and the rest of all were not compared" in text


def test_slices_that_overlap_do_not_count_as_all_of_a_variable(saved):
    x = weight("x", 8)
    a, b = saved({"x": x}), saved({"p": x[:4], "q": x[2:6], "even": x[::2], "odd": x[1::2]})
    assert compare(a, b, pairs={"x[:4]": "p", "x[2:6]": "q"}).left_out.in_part == ["x"]
    assert compare(a, b, pairs={"x[::2]": "even", "x[1::2]": "odd"}).left_out.in_part == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x[9]", "out of range"),
        ("x[a]", "cannot read the selection"),
        ("x.reshape(5)", "cannot view"),
        ("x.transpose(0, 1)", "not another order"),
        ("x.transpose(2, 0)", "not another order"),
        ("x.flip(0)", "use a slice, a shape or an order"),
        ("x + v", "same shape"),
        ("x" + ".T" * 20, "operations"),
        ("y[0]", "no variable"),
    ],
)
def test_a_bad_view_says_what_is_wrong(saved, text, cause):
    a = saved({"x": weight("x", 3, 4), "v": weight("v", 3)})
    with pytest.raises(CheckpointError, match=cause):
        compare(a, a, pairs={text: "x"})


def test_values_in_another_order_get_a_hint():
    w = np.random.default_rng(0).normal(size=(16, 12)).astype("f")
    rows = compare({"q": w, "k": w + 1}, {"q": np.roll(w, 4, 0), "k": w + 2}).rows
    hints = {row.name: row.hint for row in rows}
    assert hints == {"q": "equal norms: perhaps the same values in another order", "k": None}


def test_a_scope_is_not_new_where_it_pairs_under_another_prefix():
    w = {f"h.{n}.fc.weight": np.full((2, 2), n, "f") for n in range(3)}
    masks = {f"h.{n}.mask": np.ones(2, "f") for n in range(2)}
    verdict = compare({f"transformer.{name}": x for name, x in w.items()}, w | masks).verdict
    assert verdict.endswith("In B, h.0.mask and h.1.mask are new.")


@pytest.mark.parametrize(("indices", "changed"), [((0, 2, 1), 2), ((0, 1, 2), 0), ((1, 2, 3), 0)])
def test_swapped_layers_of_a_renamed_list_are_changed(indices, changed):
    layers = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("f")
    a = {f"layers.{n}.fc1.weight": w for n, w in enumerate(layers)}
    b = {f"blocks.{n}.mlp.0.weight": w for n, w in zip(indices, layers, strict=True)}
    statuses = sorted(row.status for row in compare(a, b).rows)
    assert statuses == ["changed"] * changed + ["identical"] * (3 - changed)


@pytest.mark.parametrize("group", [r"\1", "$1", "${1}", "$<n>"])
def test_a_rule_may_refer_to_a_group_with_a_dollar(group):
    a, b = {"layer_7/w": np.ones(2), "x": np.ones(2)}, {"b70/w": np.ones(2), "$1": np.ones(2)}
    rules = {r"layer_(?P<n>\d)": f"b{group}", "/w": "0/w", "x": "$1"}
    assert [row.status for row in compare(a, b, renames=rules, infer=False).rows] == [
        "identical"
    ] * 2
