"""Adapters, quantised models, copies and pruned layers, from a run to the comparison."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import checkpoints
from tests.support import derived as made
from tests.support.derived import normal, save, save_adapter
from tests.support.tensorboard import serve

MODULES = [f"layers.{n}.{part}" for n in range(3) for part in ("q_proj", "up_proj")]
PACKED, CONFIG, UNPACKED = made.gptq()
#: The quantised model is a tenth larger than this.
WEIGHT = (UNPACKED / 1.1).astype("f")
A, B = normal(2, 96), normal(32, 2)
FIRST = f"{MODULES[0]}.weight"
BASE, QUANTISED = ["tiny", "model.safetensors"], ["packed", "model.safetensors"]


@pytest.fixture(scope="module")
def models(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("derived")
    plain = {f"{module}.weight": WEIGHT for module in MODULES}
    save(logdir / "tiny", plain)
    layers = {k.replace("fc", module): v for module in MODULES for k, v in PACKED.items()}
    save(logdir / "packed", layers, CONFIG)
    for step in (1, 2, 3):
        factors = dict.fromkeys(MODULES[::2], (A, step * B))
        save_adapter(
            logdir / f"lora/checkpoint-{step}", factors, base_model_name_or_path="org/tiny"
        )
    save(logdir / "averaged", plain | {f"ema/{name}": 1.25 * w for name, w in plain.items()})
    masked = {f"{FIRST}_orig": WEIGHT, f"{FIRST}_mask": (WEIGHT > 0).astype("f")}
    save(logdir / "pruned", {name: w for name, w in plain.items() if name != FIRST} | masked)
    checkpoints.age(logdir)
    with serve("--logdir", logdir) as server:
        yield server
        assert "Traceback" not in server.log


def bar(tab):
    return tab.role("region", "Derived weights")


def grid(tab):
    return tab.role("grid", "layers.N by layer").get_by_role("gridcell")


def run_copied(tab):
    names = {}
    exec(tab.copied_python(), names)
    return names


def test_a_quantised_model_is_dequantised_against_a_plain_one(tab, models):
    tab.open(models, view="compare", compare=[BASE, QUANTISED])
    expect(grid(tab)).to_have_text(["10"] * 6)
    tab.role("group", "Figure").get_by_text("SNR").click()
    expect(grid(tab)).to_have_text(["20.0"] * 6)
    grid(tab).first.click()
    expect(bar(tab)).to_contain_text("B: Dequantised 6 weights from GPTQ.")
    expect(tab.row(FIRST)).to_contain_text(re.compile(r"10 %.*20\.0 dB"))
    expect(tab.figure("SNR")).to_have_text("20.0 dB")
    np.testing.assert_allclose(run_copied(tab)["b"], UNPACKED, 0, 1e-5)
    with open(tab.download("Export the table as CSV")) as table:
        assert [row["status"] for row in csv.DictReader(table)] == ["changed"] * 6
    assert tab.serious_violations() == []

    tab.follow("Show as stored")
    assert tab.wait_for_setting("derive") == "off"
    tab.restart()
    expect(bar(tab)).to_contain_text("B: Shown as stored: quantised weights.")
    expect(tab.row(f"{MODULES[0]}.qweight")).to_be_visible()


def test_inspect_counts_packed_weights_once_they_are_unpacked(tab, models):
    tab.open(models, run="packed")
    tab.follow("Dequantise")
    expect(tab.text("18.4 k parameters")).to_be_visible()
    expect(grid(tab)).to_have_text(["3.1k"] * 6)
    grid(tab).first.click()
    expect(tab.text("from qweight, qzeros, scales, g_idx")).to_be_visible()


def test_an_adapters_run_leads_from_its_change_to_its_base(tab, models):
    tab.open(models, view="history", run="lora")
    expect(bar(tab)).to_contain_text("The adapter's change alone, to 3 weights.")
    expect(tab.title).to_have_text(FIRST)
    assert tab.wait_for_setting("derive") == "on"
    tab.follow("Open values")
    expect(bar(tab)).to_contain_text(re.compile("Merged into .*tiny.*The base is a guess"))
    tab.settle()
    np.testing.assert_allclose(run_copied(tab)["values"], WEIGHT + 6 * B @ A, 0, 1e-4)
    tab.frame.get_by_label("Base").select_option(label="packed · model.safetensors")
    expect(bar(tab)).to_contain_text("The base: Dequantised 6 weights")


def test_an_adapters_run_is_measured_from_its_base_and_leads_to_the_grid(tab, models):
    tab.open(models, view="history", run="lora", metric="base", since=BASE, by="component")
    changes = [
        100 * step * np.linalg.norm(2 * B @ A) / np.linalg.norm(WEIGHT) for step in (1, 2, 3)
    ]
    cells = tab.row("layers.N.q_proj.weight").locator(".map-cell")
    expect(cells).to_have_count(3)
    shown = [float(text.removesuffix(" %")) for text in cells.all_inner_texts()]
    assert shown == pytest.approx(changes, rel=0.01)
    cells.last.click()
    expect(grid(tab).first).to_have_attribute(
        "aria-description", f"q_proj, layer 0: {shown[-1]:g} %"
    )
    expect(grid(tab).last).to_have_text("0")


def test_an_adapter_is_merged_against_its_base(tab, models):
    adapter = ["lora", "checkpoint-3"]
    tab.open(models, view="compare", compare=[BASE, adapter])
    expect(tab.text("3 of 6 weights changed")).to_be_visible()
    expect(bar(tab)).to_contain_text("B: Merged into")


def test_a_link_to_a_stored_variable_shows_that(tab, models):
    factor = f"base_model.model.{MODULES[0]}.lora_B.weight"
    tab.open(models, view="history", run="lora", variable=factor)
    expect(bar(tab)).to_contain_text("Shown as stored")
    expect(tab.title).to_have_text(factor)


def test_copies_count_once_and_are_compared_in_one_click(tab, models):
    tab.open(models, run="averaged")
    expect(tab.text("18.4 k parameters")).to_be_visible()
    tab.follow("Compare ema with the model")
    expect(tab.text("All 6 weights changed")).to_be_visible()
    expect(grid(tab)).to_have_text(["25"] * 6)
    tab.press("Swap A and B")
    expect(grid(tab)).to_have_text(["20"] * 6)


def test_a_pruned_layer_is_compared_with_its_mask(tab, models):
    tab.open(models, view="compare", compare=[BASE, ["pruned", "model.safetensors"]])
    expect(tab.text("1 of 6 weights changed")).to_be_visible()
    expect(grid(tab)).to_have_text([re.compile("[1-9]"), *"00000"])
