import keras
import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import CheckpointError, compare, limits, open_checkpoint
from tb_ckpt_plugin.questions.compare import CompareRequest
from tb_ckpt_plugin.questions.compare import compare as ask_compare
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import normal, opened
from tests.support.models import WEIGHTS, checkpoint_of, fit, functional


@pytest.fixture
def compared(tmp_path):
    """Takes tensors by name, or a list of names to fill with unrelated vectors."""

    def run(a, b, **options):
        sides = []
        for number, side in enumerate((a, b)):
            if isinstance(side, list):
                side = {name: normal(4, seed=100 * number + i) for i, name in enumerate(side)}
            sides.append(opened(tmp_path / f"side{number}", side))
        return compare(*sides, **options).rows

    return run


def pairs(rows):
    return {row.a.name: row.b.name for row in rows if row.a and row.b}


def weight_rows(a, b):
    return [row for row in compare(a, b).rows if row.variable.role == "weight"]


def test_frozen_against_unfrozen_and_compiled_against_uncompiled(tmp_path):
    model = fit(functional(), keras.optimizers.Adam())
    thawed = checkpoint_of(model, tmp_path / "thawed")
    model.get_layer("first").trainable = False
    frozen = checkpoint_of(fit(model, keras.optimizers.Adam(), steps=0), tmp_path / "frozen")
    model.optimizer.build(model.trainable_variables)
    frozen = checkpoint_of(model, tmp_path / "frozen")
    copy = functional()
    copy.set_weights(model.get_weights())
    assert frozen[thawed["first/kernel"].key].name == "norm/gamma"  # The trap.
    for other in (frozen, checkpoint_of(copy, tmp_path / "uncompiled")):
        rows = weight_rows(thawed, other)
        assert [(r.a.name, r.b.name, r.status, r.inferred) for r in rows] == [
            (n, n, "identical", False) for n in WEIGHTS
        ]
    slots = [row for row in compare(thawed, frozen).rows if row.a and row.b and row.a.slot]
    assert len(slots) == 12
    assert all((row.a.slot_of, row.a.slot) == (row.b.slot_of, row.b.slot) for row in slots)


def test_two_sequential_models_built_in_one_process(tmp_path):
    def build():
        return keras.Sequential([keras.Input((6,)), *(keras.layers.Dense(6) for _ in range(3))])

    first, second = build(), build()
    rows = weight_rows(checkpoint_of(first, tmp_path / "a"), checkpoint_of(second, tmp_path / "b"))
    assert pairs(rows) == {
        a.path: b.path for a, b in zip(first.weights, second.weights, strict=True)
    }
    assert all(row.inferred and "auto-numbered" in row.reason for row in rows)


@pytest.mark.parametrize(
    ("a", "b", "reason"),
    [
        ("dense_3/kernel", "dense/kernel", "auto-numbered (dense_3 and dense)"),
        ("sequential_1/fc/bias", "fc/bias", "different prefix (sequential_1 and none)"),
        ("fc.weight", "module.fc.weight", "different prefix (none and module)"),
        ("_orig_mod.module.pos", "pos", "different prefix (_orig_mod/module and none)"),
        ("0.weight", "module.0.weight", "different prefix (none and module)"),
        ("G.fc.bias", "G._orig_mod.fc.bias", "different prefix (G and G/_orig_mod)"),
        ("_orig_mod.0.bias", "module.0.bias", "different prefix (_orig_mod and module)"),
        ("net.fc.bias", "model.fc.bias", "different prefix (net and model)"),
        ("fc/bias", "fc.bias", "different separators"),
        ("bn/gamma", "bn/weight", "synonyms (gamma and weight)"),
        (
            "bn/var",
            "bn.running_var",
            "synonyms (var and running_var); different separators",
        ),
        (
            "bn/moving_mean",
            "bn.running_mean",
            "synonyms (moving_mean and running_mean); different separators",
        ),
    ],
)
def test_each_inference_gives_its_reason(compared, a, b, reason):
    [row] = compared([a], [b])
    assert (row.inferred, row.reason, row.status) == (True, reason, "changed")
    assert pairs(compared([a], [b], infer=False)) == {}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["pre_classifier.weight"], ["vocab_transform.weight"]),
        (["body.x", "lm_head.dense.weight"], ["body.x", "classifier.dense.weight"]),
        (["dense_1/kernel", "dense_2/kernel"], ["dense/kernel", "dense_2/kernel"]),
        (["encoder.dense.weight", "encoder.x", "encoder.y"], ["head.dense.weight", "u", "v"]),
        (["features.0.weight"], ["classifier.0.weight"]),
        (["fc/bias"], ["student/fc/bias", "teacher/fc/bias"]),
        (["layer.11.attn.weight"], ["layer.12.attn.weight"]),
        (["dense/kernel"], ["dense_1/kernel", "dense_2/kernel"]),
        (["enc/x", "dec/x", "enc/fc/bias"], ["enc/x", "dec/x", "dec/fc/bias"]),
        (["weight"], ["head.weight", "tail.weight"]),
    ],
)
def test_what_is_ambiguous_or_unrelated_stays_unpaired(compared, a, b):
    assert not [row for row in compared(a, b) if row.inferred]


def test_twin_models_pair_by_attribute_not_by_creation(tmp_path):
    def save(name, order):
        keras.utils.clear_session()
        models = {}
        for role in order:
            keras.utils.set_random_seed(len(role))
            models[role] = keras.Sequential([keras.Input((6,)), keras.layers.Dense(6)])
        return open_checkpoint(tf.train.Checkpoint(**models).save(str(tmp_path / name)))

    rows = compare(save("a", ["actor", "target"]), save("b", ["target", "actor"])).rows
    assert [row.status for row in rows] == ["identical"] * 4
    assert rows[0].name == "actor/sequential/dense/kernel"


def test_auto_numbers_that_overlap(compared):
    def layers(first, kernels):
        return {f"dense_{first + i}/kernel": kernel for i, kernel in enumerate(kernels)}

    def partners(a, b, **options):
        found = pairs(compared(layers(0, a), layers(1, b), **options))
        return {int(one[6]): int(other[6]) for one, other in found.items()}

    square, others = ([normal(8, 8, seed=start + i) for i in range(3)] for start in (0, 10))
    by_order, by_name = {0: 1, 1: 2, 2: 3}, {1: 1, 2: 2}
    assert partners(square, square) == by_order
    assert partners([normal(4, 8), *square[1:]], [normal(4, 8), *others[1:]]) == by_order
    assert partners(square, [*square[1:], others[0]]) == by_name
    assert partners(square, square, infer=False) == by_name


def test_a_rename_with_identical_contents_takes_its_layer_along(compared):
    kernel, zeros = normal(4, 3), np.zeros(3, np.float32)
    a = {"old/kernel": kernel, "old/bias": zeros, "other/bias": zeros}
    b = {"new/kernel": kernel, "new/bias": zeros, "stray/bias": zeros}
    rows = compared(a, b)
    assert pairs(rows) == {"old/kernel": "new/kernel", "old/bias": "new/bias"}
    assert "renamed, with identical contents" in [row.reason for row in rows]


def test_equal_statistics_or_two_copies_make_no_rename(compared):
    values = normal(20)
    assert pairs(compared({"x": values}, {"y": values[::-1]})) == {}
    assert pairs(compared({"x": values}, {"y": values, "z": values})) == {}


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((40, 30), (1, 0)),
        ((40, 40), (1, 0)),
        ((2, 2), (1, 0)),
        ((3, 3, 8, 16), (3, 2, 0, 1)),
        ((3, 3, 3, 3), (3, 2, 0, 1)),
    ],
)
@pytest.mark.parametrize("name", ["fc.weight", "fc/kernel", "unlike"])
def test_permuted_kernels(compared, shape, axes, name):
    kernel = normal(*shape)
    [row] = compared({"fc/kernel": kernel}, {name: kernel.transpose(axes)})
    if name == "fc/kernel" and kernel.shape == kernel.transpose(axes).shape:
        assert (row.status, row.inferred) == ("changed", False)
        return
    assert (row.status, row.inferred, row.axes) == ("identical", True, tuple(np.argsort(axes)))
    assert "transposed" in row.reason or "permuted" in row.reason


def test_a_ported_square_kernel_that_went_on_training_or_is_unrelated(compared):
    kernel = normal(40, 40)
    [row] = compared({"fc/kernel": kernel}, {"fc.weight": kernel.T + normal(40, 40, seed=1) / 10})
    assert row.rel_l2 == pytest.approx(0.1, rel=0.1)
    [row] = compared({"fc/kernel": kernel}, {"fc.weight": normal(40, 40, seed=1)})
    assert row.axes == (1, 0)  # By convention alone.
    [row] = compared({"fc/kernel": kernel}, {"fc.weight": kernel})
    assert (row.status, row.hint) == ("changed", "equal if transposed")


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (8, 8), (3, 3, 4, 4)])
def test_unrelated_values_are_not_taken_for_a_transpose(compared, shape):
    a, b = ({f"w{i}": normal(*shape, seed=side + i) for i in range(100)} for side in (0, 500))
    assert not [row for row in compared(a, b) if row.inferred]


def test_swapped_lengths_alone_are_a_change_of_shape(compared):
    [row] = compared({"w": normal(20, 30)}, {"w": normal(30, 20, seed=1)})
    assert row.status == "shape"


def test_pairs_by_hand_and_by_rule(compared):
    a, b = ["enc/l0/w", "enc/l1/w", "top"], ["blocks.0.w", "blocks.1.w", "head", "top"]
    rows = compared(a, b, pairs={"top": "head"}, renames={r"enc/l(\d)/": r"blocks.\1."})
    assert pairs(rows) == {"enc/l0/w": "blocks.0.w", "enc/l1/w": "blocks.1.w", "top": "head"}
    assert {row.reason for row in rows} == {"paired by hand", "renamed by a rule", None}
    assert not any(row.inferred for row in rows)


def test_bad_rules(compared, monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.05)
    name = "a" * 60
    for options, cause in [
        ({"renames": {"(": ""}}, "cannot use the rule"),
        ({"renames": {"a": r"\3"}}, "cannot use the rule"),
        ({"renames": {"(a|aa)+(?<!a)$": ""}}, "took over"),
        ({"renames": {"((a{999}){999}){999}": ""}}, "repeat counts"),
        ({"pairs": {"nope": "b"}}, "no variable 'nope'"),
        ({"pairs": {name: "b", "x": "b"}}, "another pair"),
    ]:
        with pytest.raises(CheckpointError, match=cause):
            compared([name, "x"], ["b"], **options)


def test_an_unpaired_variable_shows_its_nearest_names(compared):
    rows = compared(["encoder/attention/query"], ["encoder/attn/query", "zzz"])
    assert [(row.status, row.nearest) for row in rows] == [
        ("only_a", ["encoder/attn/query"]),
        ("only_b", ["encoder/attention/query"]),
        ("only_b", []),
    ]


def test_rules_on_the_names_of_b_give_the_pairs_of_the_reverse_comparison(tmp_path):
    kernel = normal(2, 3, 4, 5)
    old = opened(tmp_path / "old", {"layer_1/kernel": kernel, "layer_2/kernel": kernel * 2})
    new = opened(tmp_path / "new", {"layer_2/kernel": kernel.transpose(3, 2, 0, 1)})
    renames = (("layer_2", "gone"), ("layer_1", "layer_2"))
    request = CompareRequest(renames=renames, renamed_side="b")
    result = ask_compare(new, old, request, Scanner())
    assert pairs(result.rows) == {"layer_2/kernel": "layer_1/kernel"}
    assert (result.rows[0].status, result.rows[0].axes) == ("identical", (3, 2, 0, 1))
    assert result.paired_by_rule == (0, 1)
