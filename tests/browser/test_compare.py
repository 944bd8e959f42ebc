# ruff: noqa: RUF001 (the tab writes shapes with a multiplication sign)
import csv
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.checkpoints import MATRIX, MOVED


@pytest.fixture
def relatives(tab, known):
    return tab.open(known, view="compare", compare=[["source", "model-1"], ["target", "model-1"]])


def test_one_click_shows_that_frozen_layers_stayed_frozen(tab, demo):
    tab.open(demo)
    tab.follow("Compare")
    expect(tab.role("heading", re.compile("conv1 and conv2 are identical"))).to_be_visible()
    expect(tab.row("head/kernel")).to_contain_text("96×10 → 96×2")
    names = tab.frame.locator(".view-subject .clip, .sidebar .clip")
    assert names.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth).length") == 0
    tab.press("Identical 4")
    expect(tab.names).to_have_text(["conv1/kernel", "conv1/bias", "conv2/kernel", "conv2/bias"])
    tab.press("scopes")
    expect(tab.row("conv1")).to_contain_text("identical")
    tab.press("Swap A and B")
    tab.press("All 12")
    expect(tab.row("head/kernel")).to_contain_text("96×2 → 96×10")


def test_from_the_table_down_to_the_largest_change(relatives):
    tab = relatives
    delta = MOVED.astype("float64") - MATRIX
    relative = np.linalg.norm(delta) / np.linalg.norm(MATRIX)
    expect(tab.row("block/moved")).to_contain_text(f"{relative * 100:.3g} %")
    tab.choose("block/moved")
    expect(tab.role("application")).to_have_count(3)
    tab.follow("[77, 12]")
    a, b = MATRIX[77, 12], MOVED[77, 12]
    expect(tab.readout).to_have_text(f"[77, 12] A = {a!s} B = {b!s} Δ = {delta[77, 12]}")
    np.testing.assert_array_equal(np.load(tab.download("Export the selection as .npy")), delta)

    tab.press("Rows")
    expect(tab.role("heading", "11 of 600 rows moved")).to_be_visible()
    expect(tab.role("img", re.compile("principal components"))).to_contain_text("77")
    movers = tab.role("table", "Moved most").get_by_role("link")
    expect(movers.first).to_have_text("77")
    movers.first.click()
    expect(tab.readout).to_contain_text(f"[77, 0] A = {MATRIX[77, 0]!s}")


def test_an_inferred_pair_says_why_and_can_be_refused(relatives):
    tab = relatives
    expect(tab.row("fc/kernel")).to_contain_text("inferredidentical")
    tab.choose("fc/kernel")
    expect(tab.text(re.compile("paired with fc.weight · inferred: .*transposed"))).to_be_visible()
    namespace = {}
    exec(tab.copied_python(), namespace)
    np.testing.assert_array_equal(namespace["b"], MATRIX[:40, :8])
    assert not namespace["delta"].any()

    tab.press("Options")
    tab.role("checkbox", re.compile("^Infer")).uncheck()
    expect(tab.row("fc/kernel")).to_contain_text("only in A")
    expect(tab.row("fc.weight")).to_contain_text("only in B")


def test_pairing_by_hand_and_by_rule(relatives):
    tab = relatives
    tab.choose("old_gate")
    tab.press("Pair with new_gate")
    expect(tab.row("old_gate")).to_contain_text("%")
    tab.press("Options (1)")
    tab.press("Remove old_gate → new_gate")
    expect(tab.row("old_gate")).to_contain_text("only in A")

    tab.enter("Regular expression", "(")
    expect(tab.role("dialog").get_by_role("alert")).to_contain_text("(")
    tab.press(re.compile(r"^Remove \("))
    tab.frame.get_by_label("Regular expression").fill("old_(.*)")
    tab.enter("Replacement", r"new_\1")
    expect(tab.row("old_gate")).to_contain_text("%")

    tab.frame.get_by_label("Variable in A").fill("nowhere")
    tab.enter("Variable in B", "new_gate")
    expect(tab.role("dialog")).to_contain_text("nowhere → new_gate is set aside")
    tab.enter("Regular expression", "(")
    tab.press("Close")
    tab.press("Compare without your rules")
    expect(tab.row("old_gate")).to_contain_text("only in A")
    tab.allow_refusals()


def test_tolerance_overlap_and_export(relatives):
    tab = relatives
    tab.choose("vocabulary")
    tab.press("Compare the overlap")
    expect(tab.figure("max |Δ|")).to_have_text("0")
    tab.press("Options (1)")
    tab.enter("atol", "1e-4")
    tab.press("Close")
    tab.press("Close 1")
    expect(tab.names).to_have_text(["block/nudged"])

    with tab.download("Export the table as CSV").open() as file:
        assert any({"block/nudged", "close"} <= set(row) for row in csv.reader(file))
    exported = json.loads(tab.download("Export the table as JSON").read_text())
    assert [row["status"] for row in exported["rows"]].count("close") == 1


def test_a_baseline_against_several_checkpoints(tab, demo):
    tab.open(demo, view="compare")
    tab.press("Newest of every run")
    tab.press("By variable")
    cells = tab.row("conv1/kernel").get_by_role("gridcell")
    expect(cells).to_have_text(["identical", "NaN"])
    tab.press("Add baseline step 20")
    expect(cells).to_have_text(["identical", "NaN", re.compile("%")])
    cells.nth(1).click()
    expect(tab.figure("NaN / Inf")).to_contain_text("288")
    overlaid = tab.frame.locator(".overlaid .legend-entry")
    expect(overlaid).to_have_text(["A", "B1", "B2NaN", "B3"])
    tab.press("Remove B2")
    expect(cells).to_have_text(["identical", re.compile("%")])


def test_the_step_slider_moves_b(tab, known):
    steps = [["kinds", "model-1"], ["kinds", "model-2"]]
    tab.open(known, view="compare", compare=steps, variable="dense/matrix", cell="3,4")
    expect(tab.readout).to_contain_text("Δ = 0")
    tab.role("slider", "step of B").press("ArrowRight")
    expect(tab.readout).to_contain_text(f"B = {(MATRIX * 100)[3, 4]!s}")
    expect(tab.role("slider", "step of B")).to_be_focused()

    tab.checkpoint("large", 1).click()
    expect(tab.text("Nothing pairs up")).to_be_visible()
    tab.follow("Inspect")
    expect(tab.checkpoint("large", 1)).to_have_attribute("aria-current", "true")


def test_overlaid_histograms_name_a_column_that_cannot_be_read(tab, known):
    lineup = [["damaged", f"model-{step}"] for step in (1, 2, 3)]
    tab.open(known, view="compare", compare=lineup, variable="second")
    expect(tab.frame.locator(".overlaid .legend-entry")).to_have_text(["A", "B1", "B2unreadable"])
    tab.role("treegrid").press("ArrowRight")
    expect(tab.role("button", "Whole model 2 unreadable")).to_be_visible()
    tab.allow_refusals()
