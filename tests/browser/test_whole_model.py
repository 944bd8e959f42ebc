import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save_file

from tests.browser import checkpoints
from tests.support.blocks import distance, moved, transformer
from tests.support.events import log
from tests.support.tensorboard import serve

WHOLE = re.compile("^Whole model")
BASE = transformer(0)
TUNED = {
    step: moved(BASE, lambda name, step=step: step * (0.006 if "value" in name else 0.002))
    for step in (10, 20, 30)
}
EXPERTS = {
    f"h.{layer}.experts.{n}.up.weight": np.full((2, 3), np.nan if (layer, n) == (1, 5) else n + 1.0)
    for layer in range(3)
    for n in range(8)
}
DEEP = {f"net.h.{n}.{part}.weight": np.ones((2, 3)) for n in range(40) for part in ("q", "k")}
RUINED = DEEP | {
    "net.h.3.q.weight": np.full((2, 3), 1.5),
    "net.h.5.k.weight": np.ones((2, 3)) * np.nan,
}


def percent(share):
    return f"{100 * share:.3g} %"


@pytest.fixture(scope="module")
def models(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("models")
    for run, rate, saves in (
        ("base", 0.1, {0: BASE}),
        ("tuned", 0.5, TUNED),
        ("moe", 1, {0: EXPERTS}),
        ("deep", 1, {1: DEEP, 2: RUINED}),
    ):
        (logdir / run).mkdir()
        (logdir / run / "config.json").write_text(json.dumps({"dropout": rate, "width": 16}))
        for step, tensors in saves.items():
            save_file(tensors, logdir / run / f"model-{step}.safetensors")
    log(logdir / "tuned", [("loss", step, 1 / step) for step in range(1, 31)])
    checkpoints.age(logdir)
    with serve("--logdir", logdir) as server:
        yield server


def cell(tab, place):
    return tab.frame.locator(f"[aria-description^='{place}:']")


def test_a_comparison_opens_on_the_model_and_a_cell_on_its_variable(tab, models):
    lineup = [["base", "model-0.safetensors"], ["tuned", "model-30.safetensors"]]
    tab.open(models, view="compare", compare=lineup)
    expect(tab.frame.locator(".verdict")).to_contain_text("most in value")
    expect(tab.role("button", WHOLE)).to_contain_text(percent(distance(BASE, TUNED[30])))
    expect(cell(tab, "value, layer 4")).to_have_text("18")
    expect(tab.role("img", "Relative change of encoder.layer.N by depth")).to_be_visible()
    settings = tab.role("table", "Settings that differ").locator("tbody tr > *")
    expect(settings).to_have_text(["config/dropout", "0.1", "0.5"])
    assert tab.serious_violations() == []
    tab.switch_to_dark()
    assert tab.serious_violations() == []

    tab.press("Vectors")
    cell(tab, "key.bias, layer 2").focus()
    tab.page.keyboard.press("ArrowRight")
    tab.page.keyboard.press("Enter")
    expect(tab.title).to_have_text("encoder.layer.3.key.bias")
    tab.press(WHOLE)
    expect(cell(tab, "key.bias, layer 3")).to_have_text("6.0")


def test_one_expert_with_nan_marks_its_layer_which_opens_to_show_it(tab, models):
    tab.open(models, run="moe")
    expect(cell(tab, "experts.*.up, layer 1")).to_have_text("48")
    assert tab.serious_violations() == []
    tab.press("Largest |value|")
    expect(tab.role("grid").get_by_role("gridcell")).to_have_text(["8.0", "NaN", "8.0"])
    cell(tab, "experts.*.up, layer 1").click()
    expect(cell(tab, "experts.*.up, expert 2")).to_have_text("3.0")
    cell(tab, "experts.*.up, expert 5").click()
    expect(tab.title).to_have_text("h.1.experts.5.up.weight")


def test_history_rolls_up_from_the_pretrained_base(tab, models):
    tab.open(models, view="history", run="tuned")
    tab.press("From a base")
    tab.role("combobox", "base").select_option(label="base")
    tab.role("combobox", "by").select_option(label="component")
    cells = tab.row("encoder.layer.N.value.weight").locator(".map-cell")
    expect(cells).to_have_text(["6 %", "12 %", "18 %"])
    expect(tab.role("img", "loss by step")).to_be_visible()
    expect(tab.role("img", "Whole model by step").locator("title")).to_have_text(
        [f"{step}: {percent(distance(BASE, save))}" for step, save in TUNED.items()]
    )
    cells.last.click()
    expect(cell(tab, "value, layer 0")).to_have_text("18")


def test_what_folds_many_variables_shows_their_faults(tab, models):
    lineup = [["deep", f"model-{step}.safetensors"] for step in (1, 2)]
    tab.open(models, view="compare", compare=lineup, figure="max_abs")
    expect(tab.role("grid").locator("[aria-description^='All:']")).to_have_text(["NaN", "0.5"])
    expect(tab.role("button", WHOLE)).to_contain_text("NaN")
    expect(tab.names).to_contain_text(["net.h", "0", "1", "2"])
    expect(tab.row("5")).to_contain_text("NaN")
    cell(tab, "q, layer 3").click()
    expect(tab.row("net.h.3.q.weight")).to_have_attribute("aria-selected", "true")

    tab.press("Identical 78")
    tab.press("scopes")
    expect(tab.row("net.h")).to_contain_text("NaN")

    tab.open(models, view="history", run="deep")
    expect(tab.role("img", "Whole model by step").locator("text")).to_have_text("NaN")
    tab.press("scopes")
    tab.press("Collapse all")
    expect(tab.row("net.h").locator(".map-cell.nan")).to_have_count(1)
