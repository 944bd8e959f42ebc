"""Ports, casts and guesses in the Compare view."""

import re
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.checkpoints import age
from tests.formats.support.gguf_samples import converted
from tests.support.ports import attention, fused, keras_layers, to_torch, with_heads
from tests.support.tensorboard import serve

SEPARATE, LAYERS = attention(), keras_layers((8, 16), (16, 16))
RUNS = {
    "torch": fused(SEPARATE, "in_proj_{}") | to_torch(LAYERS, forgotten=["fc1"]),
    "keras": with_heads(SEPARATE, 4) | LAYERS,
    "half": {name: x.astype("float16") for name, x in LAYERS.items()},
    "single": LAYERS,
    "grown": LAYERS | {"fc1/bias": np.append(LAYERS["fc1/bias"], np.float32("nan"))},
}


@pytest.fixture(scope="module")
def ports(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("ports")
    for run, tensors in RUNS.items():
        (logdir / run).mkdir()
        np.savez(logdir / run / "model-1.npz", **tensors)
    (logdir / "adam").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures/pytorch/adam.pt", logdir / "adam")
    (logdir / "llama").mkdir()
    converted(logdir / "llama", gguf.MODEL_ARCH.LLAMA, gguf.GGMLQuantizationType.Q8_0)
    age(logdir)
    with serve("--logdir", logdir) as server:
        yield server


def compared(tab, server, *runs, **settings):
    tab.open(server, view="compare", compare=[[run, "model-1.npz"] for run in runs], **settings)


def test_a_port_shows_its_one_bug_and_the_parts_of_a_fused_weight(tab, ports):
    compared(tab, ports, "torch", "keras")
    verdict = re.compile(
        r"1 of 12 weights changed.*assuming.*fc1.weight would be equal if transposed"
    )
    expect(tab.role("heading", verdict)).to_be_visible()
    expect(tab.row("fc1.weight")).to_contain_text("equal if transposed")
    tab.choose("attn.in_proj_weight[key]")
    expect(tab.text(re.compile("heads joined.*the key part of in_proj"))).to_be_visible()
    expect(tab.role("application")).to_have_count(3)
    namespace = {}
    exec(tab.copied_python(), namespace)
    for side in "ab":
        np.testing.assert_array_equal(namespace[side], SEPARATE["attn.k_proj.weight"])


@pytest.mark.parametrize("order", [1, -1])
def test_the_copied_python_undoes_ggufs_order_of_rows(tab, ports, order):
    files = [["llama", "model.safetensors"], ["llama", "converted.gguf"]][::order]
    name = ["model.layers.0.self_attn.k_proj.weight", "blk.0.attn_k.weight"][::order][0]
    tab.open(ports, view="compare", compare=files, variable=name)
    expect(tab.role("application")).to_have_count(3)
    namespace = {}
    exec(tab.copied_python(), namespace)
    np.testing.assert_allclose(namespace["a"], namespace["b"], atol=0.03)


def test_a_pair_by_hand_with_a_view(tab, ports):
    compared(tab, ports, "torch", "keras")
    tab.press("Options")
    tab.role("combobox", "Variable in A").fill("attn.in_proj_weight[32:].T.reshape(16, 4, 4)")
    tab.role("combobox", "Variable in B").fill("attn/value/kernel")
    tab.press("Add pair")
    tab.page.keyboard.press("Escape")
    expect(tab.row("attn.in_proj_weight[32:]")).to_contain_text("identical")


def test_a_cast_is_called_one(tab, ports):
    compared(tab, ports, "single", "half")
    expect(tab.role("heading", re.compile("^Equal after the cast to float16"))).to_be_visible()


def test_the_overlap_tells_of_nan_outside_it(tab, ports):
    compared(tab, ports, "single", "grown", variable="fc1/bias")
    tab.press("Compare the overlap")
    expect(tab.role("heading", re.compile("B has 1 value, 1 of them NaN or Inf"))).to_be_visible()


def test_a_guessed_slot_says_so(tab, ports):
    listed = ports.get("variables", run="adam", checkpoint="adam.pt")["variables"]
    slot = next(v["name"] for v in listed if v.get("slot") == "exp_avg")
    tab.open(ports, run="adam", checkpoint="adam.pt", variable=slot)
    expect(tab.text(re.compile("exp_avg of .* a guess, from its shape"))).to_be_visible()
