import json
import shutil

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, find_runs, open_checkpoint
from tests.support import derived as made
from tests.support.derived import SAMPLES, normal, save, save_adapter

BASE = SAMPLES / "lora-base"
W, A, B = normal(10, 6), normal(2, 6), normal(10, 2)
CHANGE = 4 / 2 * B @ A


def sample(name):
    return open_checkpoint(SAMPLES / f"lora-{name}" / "adapter_model.safetensors")


@pytest.mark.parametrize("name", ["plain", "patterns", "dora", "bias", "flipped", "flipped-dora"])
def test_merging_gives_what_peft_does(name, assert_reads):
    merged, expected = sample(name).merged(BASE), np.load(SAMPLES / f"lora-{name}/expected.npz")
    assert sorted(variable.name for variable in merged) == sorted(expected)
    for variable in merged:
        assert_reads(variable, expected[variable.name])


def test_without_a_base_the_change_stands_alone(assert_reads):
    change, expected = sample("patterns").merged(), np.load(SAMPLES / "lora-patterns/expected.npz")
    assert "change alone" in change.derivation[0]
    for name in ("block.up.weight", "conv.weight", "embed.weight"):
        assert_reads(change[name], expected[name] - open_checkpoint(BASE)[name][...])
    assert "head.weight" not in change
    with pytest.raises(CheckpointError, match="DoRA adapter makes depends on its base"):
        sample("dora").merged()


@pytest.mark.parametrize("is_dora", [False, True])
def test_a_large_weight_is_read_a_window_at_a_time(is_dora, tmp_path, local_reads):
    w, a, b, lengths = normal(1100, 2100), normal(8, 2100), normal(1100, 8), normal(1100)
    tensors = {"fc.lora_A.weight": a, "fc.lora_B.weight": b}
    expected = w + 0.5 * b.astype(float) @ a
    if is_dora:
        tensors["fc.lora_magnitude_vector"] = lengths
        expected *= (lengths / np.linalg.norm(expected, axis=1))[:, None]
    config = {"peft_type": "LORA", "lora_alpha": 4, "use_dora": is_dora}
    adapter = save(tmp_path / "lora", tensors, config, "adapter_model", "adapter_config")
    merged = open_checkpoint(adapter).merged(save(tmp_path / "base", {"fc.weight": w}))
    local_reads.clear()
    np.testing.assert_allclose(merged["fc.weight"][70:74, 5:9], expected[70:74, 5:9], 0, 1e-5)
    assert sum(local_reads) < (2 * (a.nbytes + 4 * w[0].nbytes) if is_dora else 1000)
    plain = open_checkpoint(save(tmp_path / "plain", {"fc.weight": expected.astype("f")}))
    assert compare(plain, merged).rows[0].rel_l2 < 1e-6


def test_a_quantised_base_is_dequantised_first(tmp_path, assert_reads):
    tensors, config, weight = made.gptq()
    a, b = normal(2, 96), normal(32, 2)
    adapter = open_checkpoint(save_adapter(tmp_path / "lora", {"fc": (a, b)}))
    merged = adapter.merged(save(tmp_path / "base", tensors, config))
    assert_reads(merged["fc.weight"], weight + 2 * b @ a)
    assert merged.derivation[1] == "The base: Dequantised 1 weight from GPTQ."


@pytest.mark.parametrize(("module", "stored"), [("net.fc", "fc"), ("fc", "net.fc")])
def test_either_side_may_lack_the_outer_scope(module, stored, tmp_path):
    base = save(tmp_path / "base", {f"{stored}.weight": W})
    [weight] = open_checkpoint(save_adapter(tmp_path / "lora", {module: (A, B)})).merged(base)
    np.testing.assert_allclose(weight[...], W + CHANGE, 0, 1e-5)


def test_a_tied_head_starts_from_the_embedding(tmp_path):
    adapter = save_adapter(tmp_path / "lora", {"lm_head": (A, B), "net.fc": (A, B)})
    tensors = {"wte.weight": W, "fc.weight": 2 * W}
    merged = open_checkpoint(adapter).merged(save(tmp_path / "tied", tensors, {"n_layer": 1}))
    np.testing.assert_allclose(merged["lm_head.weight"][...], W + CHANGE, 0, 1e-5)
    np.testing.assert_array_equal(merged["wte.weight"][...], W)
    assert "starts from wte.weight" in merged.derivation[-1]
    untied = save(tmp_path / "untied", tensors, {"tie_word_embeddings": False})
    with pytest.raises(CheckpointError, match=r"has no lm_head\.weight"):
        open_checkpoint(adapter).merged(untied)


def test_the_base_is_found_by_its_path_or_in_the_cache(tmp_path, hub_cache):
    cached = hub_cache / "models--org--tiny"
    save(cached / "snapshots" / "abc1", {"fc.weight": W})
    save(cached / "snapshots" / "def2", {"fc.weight": 2 * W})
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("abc1")
    local = save(tmp_path / "base", {"fc.weight": 3 * W})
    for times, name, revision in (
        (1, "org/tiny", None),
        (2, "org/tiny", "def2"),
        (3, str(local), None),
        (0, "org/tiny", "other"),
        (0, "org/other", None),
    ):
        options = {"base_model_name_or_path": name, "revision": revision}
        merged = open_checkpoint(
            save_adapter(tmp_path / "lora", {"fc": (A, B)}, **options)
        ).merged()
        np.testing.assert_allclose(merged["fc.weight"][...], times * W + CHANGE, 0, 1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"peft_type": "IA3"}, "peft_type = 'IA3'"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights = 'pissa'"),
        ({"target_parameters": ["experts"]}, "target_parameters"),
        ({"layer_replication": [[0, 1]]}, "layer_replication"),
        ({"use_something_new": True}, "use_something_new"),
        ({"lora_alpha": None}, "no lora_alpha"),
        ({"use_dora": True}, "lacks fc.lora_magnitude_vector"),
        ({"alpha_pattern": {"(": 1}}, "alpha_pattern"),
        (
            {"fan_in_fan_out": True},
            r"its fc.weight is float32 \[10, 6\], and the adapter's is \[6, 10\]",
        ),
    ],
)
def test_what_is_not_understood_is_refused_by_name(options, cause, tmp_path):
    adapter = open_checkpoint(save_adapter(tmp_path / "lora", {"fc": (A, B)}, **options))
    with pytest.raises(CheckpointError, match=cause):
        adapter.merged(save(tmp_path / "base", {"fc.weight": W}))


def test_a_wrong_base_or_no_adapter_is_refused(tmp_path):
    with pytest.raises(CheckpointError, match=r"has no block\.q\.weight"):
        sample("bias").merged(save(tmp_path, {"fc.weight": W}))
    with pytest.raises(CheckpointError, match="is not an adapter"):
        open_checkpoint(BASE).merged()


def test_alpha_and_the_base_are_part_of_the_identity(tmp_path):
    folder = save_adapter(tmp_path / "lora", {"fc": (A, B)})
    bases = [save(tmp_path / f"base{n}", {"fc.weight": n * W}) for n in (1, 2)]
    found = [find_runs(folder)["."][0].merged(base) for base in (None, *bases)]
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "lora_alpha": 64}))
    found.append(open_checkpoint(folder).merged())
    assert len({c.version for c in (*found, open_checkpoint(folder))}) == 5
    assert len({c["fc.weight"].tensor.identity() for c in found}) == 4


def test_diff_tells_whether_an_adapter_was_merged_rightly(tmp_path, tb_ckpt):
    adapter = shutil.copytree(SAMPLES / "lora-dora", tmp_path / "lora")
    right = save(tmp_path / "right", dict(np.load(adapter / "expected.npz")))
    (adapter / "expected.npz").unlink()
    assert tb_ckpt("diff", right, adapter, "--merge", BASE, "--atol", 1e-5)[0] == 0
    assert "B is an adapter, compared as stored" in tb_ckpt("diff", right, adapter)[1]
    status, text = tb_ckpt("diff", BASE, adapter, "--merge")
    assert status == 1
    assert "the other checkpoint is taken for it" in text
    assert "4 of 11 weights changed" in text
    assert tb_ckpt("diff", BASE, right, "--merge")[0] == 2
    assert "4 weights adapted" in tb_ckpt("ls", adapter, "--merge", BASE)[1]


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("is_conv1d", [True, False])
def test_the_base_tells_which_layers_are_transposed(flag, is_conv1d, tmp_path):
    """PEFT saves the flag of the last layer that it adapted, and square layers fit either way."""
    square, a, b = normal(4, 4), normal(2, 4), normal(4, 2)
    widening = normal(4, 12) if is_conv1d else normal(12, 4)
    layers = {"h.c_attn.weight": widening, "h.c_proj.weight": square, "pool.weight": square}
    factors = dict.fromkeys(("h.c_proj", "pool"), (a, b))
    adapter = open_checkpoint(save_adapter(tmp_path / "lora", factors, fan_in_fan_out=flag))
    merged, change = adapter.merged(save(tmp_path / "base", layers)), 2 * b @ a
    np.testing.assert_allclose(merged["pool.weight"][...], square + change, 0, 1e-5)
    expected = square + (change.T if is_conv1d else change)
    np.testing.assert_allclose(merged["h.c_proj.weight"][...], expected, 0, 1e-5)
    assert merged["pool.weight"].made_of == (
        "pool.weight",
        *(f"base_model.model.pool.lora_{x}.weight" for x in "AB"),
    )


def test_a_trained_bias_replaces_the_one_with_berts_old_name(tmp_path):
    base = save(tmp_path / "base", {"fc.weight": normal(4, 4), "LayerNorm.beta": normal(4)})
    own = {"fc.lora_A.weight": normal(2, 4), "fc.lora_B.weight": normal(4, 2)}
    own |= {"LayerNorm.bias": normal(4, seed=1), "classifier.bias": normal(2)}
    own |= {f"classifier.{copy}.bias": normal(2) for copy in ("original_module", "modules_to_save")}
    config = {"peft_type": "LORA", "lora_alpha": 2}
    merged = open_checkpoint(
        save(tmp_path / "lora", own, config, "adapter_model", "adapter_config")
    ).merged(base)
    np.testing.assert_array_equal(merged["LayerNorm.beta"][...], normal(4, seed=1))
    assert merged.derivation[0].endswith("1 weight adapted, 1 replaced, 1 added.")
