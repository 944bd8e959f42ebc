# ruff: noqa: RUF001 (the tab writes shapes with a multiplication sign)
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tb_ckpt_plugin import open_checkpoint
from tests.browser.checkpoints import CUBE, KERNEL, MARKUP, MATRIX, MOVED

NON_FINITE_YELLOW = [255, 214, 0]


def texts(values):
    return [str(value) for value in np.ravel(values)]


@pytest.fixture
def kinds(tab, known):
    return tab.open(known, run="kinds", checkpoint="model-1", variable="dense/matrix")


def test_opening_the_tab_shows_a_trained_model(tab, demo, demo_logdir):
    tab.page.goto(demo.url)
    tab.page.get_by_role("tab", name="checkpoints").click()
    expect(tab.title).to_have_text("Whole model")
    tab.choose("hidden/kernel")
    kernel = open_checkpoint(demo_logdir / "baseline")["hidden/kernel"][...]
    expect(tab.figure("L2 norm")).to_have_text(f"{np.linalg.norm(kernel):.4g}")
    expect(tab.row("conv1/kernel")).to_contain_text("3×3×1×32")
    expect(tab.row("conv1/kernel").get_by_role("img", name="Distribution")).to_be_visible()

    tab.enter("Selection", "[500:502, :2]")
    tab.press("Values")
    expect(tab.values).to_have_text(texts(kernel[500:502, :2]))


def test_the_size_of_a_checkpoint_is_explained(tab, demo):
    tab.open(demo)
    expect(tab.role("group", "Role")).to_contain_text("Weights 474 kBOptimizer 947 kB")
    tab.row("conv1/kernel").get_by_role("button", name="+2 slots").click()
    expect(tab.names).to_contain_text(["kernel", "momentum", "velocity", "bias"])
    tab.press("Details")
    expect(tab.role("dialog")).to_contain_text("3 times the size of its weights")
    optimizer = tab.role("dialog").get_by_role("row", name="Optimizer")
    expect(optimizer).to_contain_text(re.compile(r"947 kB\s*66\.\d %"))


def test_searching_sorting_and_folding_the_variables(tab, demo):
    tab.open(demo)
    tab.press("Collapse all")
    expect(tab.names).to_have_text(["conv1", "conv2", "norm", "hidden", "head"])
    tab.role("treegrid", "Variables").get_by_role("button", name="Size").click()
    expect(tab.names).to_have_text(["hidden", "conv2", "head", "conv1", "norm"])
    tab.enter("Search variables", "conv kern")
    expect(tab.names).to_have_text(["conv2/kernel", "conv1/kernel"])
    tab.enter("Search variables", "/^h.*s$/")
    expect(tab.names).to_have_text(["hidden/bias", "head/bias"])
    tab.enter("Search variables", "/(/")
    expect(tab.role("alert")).to_contain_text("Invalid regular expression")
    tab.enter("Search variables", "learning_rate")
    tab.follow("Show 1 variable of other kinds")
    expect(tab.names).to_have_text([re.compile("learning_rate")])


def test_pointing_zooming_and_panning_the_heat_map(kinds):
    tab = kinds

    def pointed_row():
        expect(tab.readout).to_have_text(re.compile(r"\] = -?\d"))
        row, column, value = re.match(r"\[(\d+), (\d+)\] = (.*)", tab.readout.inner_text()).groups()
        assert value == str(MATRIX[int(row), int(column)])
        return int(row)

    expect(tab.text(re.compile(r"^pooled \d+×1$"))).to_be_visible()
    tab.picture.hover()
    middle = pointed_row()
    tab.page.mouse.wheel(0, -800)
    expect(tab.text("pooled")).to_have_count(0)
    tab.picture.hover()
    assert abs(pointed_row() - middle) <= 1

    box = tab.picture.bounding_box()
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30, steps=3)
    tab.page.mouse.up()
    tab.picture.hover()
    expect(tab.readout).not_to_contain_text(f"[{middle},")
    assert pointed_row() > middle + 10

    tab.press("Fit")
    expect(tab.text("pooled")).to_be_visible()


def test_one_nan_and_one_outlier_show_among_millions(tab, known):
    tab.open(known, run="large", variable="noise")
    expect(tab.text("outlier")).to_be_visible()
    tab.settle()
    assert 50 < tab.pixels_of(NON_FINITE_YELLOW) < 200
    expect(tab.checkpoint("large", 1)).to_contain_text("NaN")
    tab.follow("[3210, 987]")
    expect(tab.readout).to_have_text(re.compile(r"\[3210, 987\] = nan", re.I))


def test_the_grid_reaches_any_of_ten_million_rows(tab, known):
    tab.open(known, run="large", variable="tall", mode="values")
    expect(tab.values.nth(3)).to_have_text("3")
    tab.role("grid", "Values").press("End")
    expect(tab.values.last).to_have_text("19999999")
    tab.role("slider", "First row").fill("7654321")
    expect(tab.values.first).to_have_text("15308642")
    tab.values.first.hover()
    tab.page.mouse.wheel(0, 48)
    expect(tab.values.first).to_have_text("15308646")


def test_choosing_axes_and_another_shape(kinds):
    tab = kinds
    tab.choose("cube")
    tab.press("Values")
    tab.role("slider", "axis 0").fill("2")
    expect(tab.values).to_have_text(texts(CUBE[2]))
    tab.role("combobox", "across").select_option(label="axis 0 (4)")
    expect(tab.values).to_have_text(texts(CUBE[:, :, 0].T))
    tab.enter("View as", "[10, -1, 4]")
    tab.enter("Selection", "-1, ::-1")
    expect(tab.values).to_have_text(texts(CUBE.reshape(10, -1, 4)[-1, ::-1]))

    expected = CUBE.reshape(10, -1, 4)[-1, ::-1]
    np.testing.assert_array_equal(np.load(tab.download("Export the selection as .npy")), expected)
    table = np.loadtxt(tab.download("Export the selection as CSV"), delimiter=",")
    np.testing.assert_array_equal(table, expected)
    namespace = {}
    exec(tab.copied_python(), namespace)
    np.testing.assert_array_equal(namespace["values"], expected)


def test_kernels_are_tiles_and_vectors_are_plots(kinds):
    tab = kinds
    tab.choose("conv/kernel")
    expect(tab.role("button", "Tiles")).to_have_attribute("aria-pressed", "true")
    for key in ["ArrowDown"] * 5 + ["ArrowRight"] * 8:
        tab.picture.press(key)
    expect(tab.readout).to_have_text(f"[1, 2, 1, 2] = {KERNEL[1, 2, 1, 2]!s}")

    tab.choose("dense/vector")
    expect(tab.picture).to_have_accessible_name(re.compile("^Plot"))
    tab.picture.press("End")
    expect(tab.readout).to_have_text("[4999] = 4999.0")


def test_values_that_are_not_a_float_matrix(kinds):
    tab = kinds
    tab.press("All")
    tab.choose("scalar")
    expect(tab.values).to_have_text(["2.5"])
    tab.choose("words")
    expect(tab.values).to_have_text([MARKUP, "权重"])
    tab.choose("empty")
    expect(tab.text("This variable is empty")).to_be_visible()
    tab.choose("huge_integers")
    tab.press("Values")
    expect(tab.values).to_have_text(["9223372036854775807", "-9007199254740993"])
    expect(tab.figure("max")).to_have_text("9223372036854775807")
    assert tab.values.locator(".clip").first.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_the_step_slider_keeps_the_variable_window_and_colours(tab, known):
    place = {"window": "70,5,85,20", "cell": "77,12"}
    tab.open(known, run="kinds", checkpoint="model-1", variable="dense/matrix", **place)
    expect(tab.readout).to_have_text(f"[77, 12] = {MATRIX[77, 12]!s}")
    limit = tab.role("textbox", "Colour limit").input_value()
    for values in (MOVED, MATRIX * 100):
        tab.role("slider", "step").focus()
        tab.page.keyboard.press("ArrowRight")
        expect(tab.readout).to_have_text(f"[77, 12] = {values[77, 12]!s}")
        expect(tab.role("slider", "step")).to_be_focused()
    expect(tab.figure("max")).to_have_text(f"{MATRIX.max() * 100:.4g}")
    expect(tab.role("textbox", "Colour limit")).to_have_value(limit)
    tab.wait_for_setting("scale")
    assert tab.settings["window"] == place["window"]
    tab.press("fixed ×")
    expect(tab.role("textbox", "Colour limit")).not_to_have_value(limit)


def test_the_step_slider_keeps_no_colour_limit_from_a_step_without_numbers(tab, demo, demo_logdir):
    kernel = open_checkpoint(demo_logdir / "high_lr/ckpt-20")["conv1/kernel"][...]
    tab.open(demo, run="high_lr", variable="conv1/kernel", mode="values")
    expect(tab.figure("NaN / Inf")).to_contain_text("288")
    tab.role("slider", "step").press("Home")
    limit = min(abs(kernel).max(), 3 * np.sqrt(np.mean(kernel**2)))
    expect(tab.role("textbox", "Colour limit")).to_have_value(f"{limit:.3g}")


def test_copying_works_over_plain_http(kinds):
    # Browsers give this only to HTTPS and to localhost.
    kinds.role("main").evaluate("() => delete Navigator.prototype.clipboard")
    kinds.page.evaluate("navigator.clipboard.writeText('')")
    assert '["dense/matrix"][...]' in kinds.copied_python()


def test_mistakes_get_a_message_that_names_the_cause(tab, known):
    tab.open(known, run="large", variable="missing")
    expect(tab.text("no variable named “missing”")).to_be_visible()
    tab.press("Export the selection as CSV")
    expect(tab.role("alert")).to_contain_text("20,000,000")
    tab.enter("Selection", "0, 77")
    expect(tab.role("alert")).to_contain_text("77")
    tab.press("Show the whole variable")
    expect(tab.picture).to_be_visible()
    tab.allow_refusals()
