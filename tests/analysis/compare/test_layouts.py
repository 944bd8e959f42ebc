"""A guess at the order of axes or at a name never explains a bug away."""

import json
from pathlib import Path

import numpy as np
import pytest

from tb_ckpt_plugin import compare
from tb_ckpt_plugin.cli.main import main
from tests.support.ports import keras_layers, to_torch, trained, weight

MODELS = {
    "mixed": [(8, 16), (16, 16), (16, 4)],
    "all square": [(16, 16)] * 3,
    "small": [(3, 4), (4, 4), (4, 2)],
    "two by two": [(2, 2)] * 3,
    "convolutions": [(3, 3, 2, 3), (3, 3, 3, 3), (1, 1, 3, 8)],
}


def unlike(result):
    return {row.name: (row.status, row.hint) for row in result.rows if row.status != "identical"}


@pytest.mark.parametrize("shapes", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("order", [1, -1])
def test_the_one_kernel_that_was_not_transposed_is_changed(saved, shapes, order):
    model = keras_layers(*shapes)
    good = compare(*[saved(model), saved(to_torch(model))][::order])
    assert good.verdict == "All 6 weights are identical, assuming 6 renames and 3 transposes."
    bad = compare(*[saved(model), saved(to_torch(model, ["fc1"]))][::order])
    [(name, (status, hint))] = unlike(bad).items()
    assert (name[:3], status, hint[:19]) == ("fc1", "changed", "equal if transposed")
    assert f"{name} would be equal if transposed" in bad.verdict


def test_square_kernels_of_which_none_was_transposed_are_all_changed(saved):
    model = keras_layers(*MODELS["all square"])
    result = compare(saved(model), saved(to_torch(model, ["fc0", "fc1", "fc2"])))
    assert list(unlike(result).values()) == [("changed", "equal if transposed")] * 3


def test_shapes_can_show_that_a_port_kept_the_layout(saved):
    model = keras_layers(*MODELS["mixed"])
    assert not unlike(compare(saved(model), saved(to_torch(model, ["fc0", "fc1", "fc2"]))))
    assert unlike(compare(saved(model), saved(to_torch(model, ["fc0"])))) == {
        "fc0/kernel": ("shape", "equal if transposed")
    }


def test_a_port_that_went_on_training(saved):
    model = keras_layers(*MODELS["mixed"])
    result = compare(saved(model), saved(trained(to_torch(model, ["fc1"]))))
    [far] = [row for row in result.rows if row.rel_l2 > 0.2]
    assert far.name == "fc1/kernel"
    assert far.hint.startswith("differs by only")


def test_embeddings_and_depthwise_kernels_have_layouts_of_their_own(saved):
    table, depthwise = weight("table", 16, 16), weight("depthwise", 3, 3, 8, 1)
    model = keras_layers((16, 16), (3, 3, 8, 4))
    a = model | {"words/embeddings": table, "dw/kernel": depthwise}
    b = to_torch(model) | {"words.weight": table, "dw.weight": depthwise.transpose(2, 3, 0, 1)}
    assert not unlike(compare(saved(a), saved(b)))


def test_a_match_by_contents_keeps_to_the_layout_too(saved):
    model = keras_layers(*MODELS["mixed"])
    ported = {name.replace("fc", "net."): x for name, x in to_torch(model, ["fc1"]).items()}
    assert unlike(compare(saved(model), saved(ported))) == {
        "fc1/kernel": ("changed", "equal if transposed")
    }


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize(("layer", "status"), [("fc1", "changed"), ("fc0", "shape")])
def test_within_one_convention_a_transposed_weight_differs(saved, prefix, layer, status):
    model = to_torch(keras_layers(*MODELS["mixed"]))
    other = {prefix + n: x.T if n.startswith(layer) else x for n, x in model.items()}
    assert unlike(compare(saved(model), saved(other))) == {
        f"{layer}.weight": (status, "equal if transposed")
    }


def test_conv1d_against_linear_under_the_same_names(saved):
    shapes = {"attn.c_attn": (8, 24), "attn.c_proj": (8, 8), "mlp.c_fc": (8, 32)}
    conv1d = {f"h.0.{name}.weight": weight(name, *shape) for name, shape in shapes.items()}
    table = {"wpe.weight": weight("wpe", 8, 8), "lm_head.weight": weight("head", 20, 8)}
    linear = {name: x.T for name, x in conv1d.items()} | table
    result = compare(saved(conv1d | table), saved(linear))
    assert result.verdict == "All 5 weights are identical, assuming 3 transposes."
    name = "h.0.attn.c_proj.weight"
    assert unlike(compare(saved(conv1d | table), saved(linear | {name: conv1d[name]}))) == {
        name: ("changed", "equal if transposed")
    }


def test_convolutions_with_their_channels_last_under_the_same_names(saved):
    model = {f"conv{n}.weight": weight(str(n), 8, n, 3, 3) for n in (3, 4, 8)}
    other = {name: x.transpose(0, 2, 3, 1) for name, x in model.items()}
    assert not unlike(compare(saved(model), saved(other)))


def test_history_agrees_with_diff(saved, capsys):
    model = keras_layers(*MODELS["mixed"])
    a, b = saved(model), saved(to_torch(model, ["fc1"]))
    main(["history", str(Path(b.path).parent), "--against", str(Path(a.path).parent), "--json"])
    mapped = json.loads(capsys.readouterr().out)
    assert dict(zip(mapped["variables"], mapped["columns"][0]["values"], strict=True)) == {
        row.b.name: row.rel_l2 for row in compare(a, b).rows
    }


@pytest.mark.parametrize("forgotten", [[], ["dense_1"]])
def test_a_port_that_numbers_its_layers_from_one(saved, forgotten):
    names = {"dense": "dense_1", "dense_1": "dense_2", "dense_2": "dense_3"}
    model = {f"{name}/kernel": weight(name, 16, 16) for name in names}
    ported = {f"{names[n.split('.')[0]]}.weight": x for n, x in to_torch(model, forgotten).items()}
    result = compare(saved(model), saved(ported))
    assert [row.b.name for row in result.rows] == list(ported)
    assert list(unlike(result)) == [f"{name}/kernel" for name in forgotten]


def two_layers(template, modules):
    return {
        template.format(n, name): weight(f"{n}{contents}", 8, 8)
        for n in range(2)
        for name, contents in modules.items()
    }


@pytest.mark.parametrize(
    ("template", "modules"),
    [
        ("layers.{}.{}.weight", {"q_proj": "k", "k_proj": "q"}),
        ("blocks.{}.{}.weight", {"wq": "k", "wk": "q"}),
        ("block{}.mixer.{}.weight", {"query": "k", "key": "q"}),
    ],
)
def test_swapped_contents_are_changed_and_called_out(saved, template, modules):
    model = two_layers("layers.{}.{}.weight", {"q_proj": "q", "k_proj": "k"})
    result = compare(saved(model), saved(two_layers(template, modules)))
    assert [row.status for row in result.rows] == ["changed"] * 4
    assert (
        "layers.0.q_proj.weight, layers.0.k_proj.weight and 2 more have swapped" in result.verdict
    )


def test_layers_renamed_out_of_order_are_called_out(saved):
    a = {f"stage{n}.x": weight(str(n), 8) for n in range(3)}
    b = {f"unit{n}.y": weight(str(m), 8) for n, m in enumerate((0, 2, 1))}
    assert "stage1.x and stage2.x have swapped" in compare(saved(a), saved(b)).verdict


def test_a_constant_that_equals_another_is_no_swap(saved):
    ones = np.ones(8)
    result = compare(saved({"x": ones, "y": 2 * ones}), saved({"x": 3 * ones, "y": ones}))
    assert result.verdict.endswith(". All 2 weights changed.")


def test_a_fine_tune_with_another_head_needs_no_guess(saved):
    body = to_torch(keras_layers(*MODELS["all square"]))
    a = body | {"vocab_transform.weight": weight("old", 16, 16)}
    b = trained(body) | {"pre_classifier.weight": weight("new", 16, 16)}
    result = compare(saved(a), saved(b))
    assert ". 6 of 8 weights changed, 1 is only in A and 1 is only in B. " in result.verdict


def test_strict_fails_on_a_guess_but_not_on_what_was_stated(saved, diff):
    x = weight("x", 3, 4)
    a, b = saved({"fc/kernel": x}), saved({"fc.weight": x.T})
    assert diff(a, b)[0] == 0
    status, text = diff(a, b, "--strict")
    assert (status, "--strict accepts no assumption" in text) == (1, True)
    assert diff(a, b, "--strict", "--pair", "fc/kernel", "fc.weight")[0] == 1
    assert diff(a, b, "--strict", "--pair", "fc/kernel", "fc.weight.T")[0] == 0
    assert diff(a, a, "--strict")[0] == 0
