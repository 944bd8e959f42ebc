"""Links saved from release 0.1.0 keep their meaning: each key and each choice has its effect."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.checkpoints import age, save
from tests.support.tensorboard import serve

GRID = np.arange(200 * 30, dtype="float32").reshape(200, 30)
BLOCK = np.arange(2 * 3 * 4 * 5, dtype="float32").reshape(2, 3, 4, 5)
ROW = np.array([1, 2, 4, 8], "float32")
LINEUP = [["base", "model-1"], ["base", "model-2"], ["tuned", "model-2"]]
RELATIVES = [["source", "model-1"], ["target", "model-1"]]


def _write_runs(logdir):
    import tensorflow as tf

    for run, factor in (("base", 1), ("tuned", 2), ("twin", 1)):
        for step in (1, 2, 3):
            tensors = {
                "grid": GRID + step * factor,
                "grid/Adam": GRID,
                "block": BLOCK,
                "gain": np.array([0, 3, 4, 0], "float32") * step * factor,
                "note": np.array(b"text", object),
            }
            save(logdir / run / f"model-{step}", tensors)
    for step in (1, 2):
        save(logdir / "base" / f"ema-{step}", {"averaged": ROW * step})
    writer = tf.summary.create_file_writer(str(logdir / "base/train"))
    with writer.as_default():
        for step in (1, 2, 3):
            tf.summary.scalar("loss", 1 / step, step)
            tf.summary.scalar("rate", step, step)
    writer.close()
    pairs = [
        ("same", ROW, "same", ROW),
        ("moved", ROW + 1, "moved", ROW + 9),
        ("nudged", ROW * 64, "nudged", ROW * 65),
        ("tiny", ROW / 64, "tiny", ROW / 32),
        ("grown", ROW[:3] + 2, "grown", ROW + 2),
        ("fc/bias", ROW + 3, "fc.bias", ROW + 3),
        ("old_gate", ROW + 4, "new_gate", ROW + 14),
        ("left", ROW + 5, "right", ROW + 25),
        ("right", ROW + 6, "left", ROW + 36),
    ]
    save(logdir / "source/model-1", {name: values for name, values, _, _ in pairs})
    save(logdir / "target/model-1", {name: values for _, _, name, values in pairs})


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("links")
    _write_runs(logdir)
    age(logdir)
    with serve("--logdir", logdir) as started:
        yield started


@pytest.fixture
def visit(tab, server):
    """Opens a link. A test's later links change only the fragment, as pasting one does."""
    return lambda **keys: tab.open(server, **keys)


def texts(values):
    return [str(value) for value in np.ravel(values)]


def expect_names(tab, *names):
    expect(tab.names).to_have_count(len(names))
    for name in names:
        expect(tab.row(name)).to_be_visible()


def expect_pressed(tab, group, label):
    pressed = tab.role("group", group).get_by_role("button", pressed=True)
    expect(pressed).to_have_text(re.compile(f"^{label}"))


def test_the_manuals_link_opens_the_newest_checkpoint_on_a_cell(tab, server):
    keys = "&p.checkpoints.run=tuned&p.checkpoints.variable=grid%2FAdam&p.checkpoints.cell=150,7"
    tab.open_link(server, keys)
    expect(tab.title).to_have_text("grid/Adam")
    expect(tab.readout).to_have_text(f"[150, 7] = {GRID[150, 7]}")
    expect(tab.checkpoint("tuned", 3)).to_have_attribute("aria-current", "true")


def test_filters_and_roles(tab, visit):
    visit(view="inspect", run="tuned", checkpoint="model-1", run_filter="tun", search="ga")
    expect(tab.checkpoint("tuned", 1)).to_have_attribute("aria-current", "true")
    expect(tab.role("complementary", "Runs")).not_to_contain_text("twin")
    expect_names(tab, "gain")
    for role, label, names in (
        ("optimizer", "Optimizer", ["grid/Adam"]),
        ("weight", "Weights", ["block", "gain", "grid"]),
        ("other", "Other", ["note"]),
        ("nonsense", "Weights", ["block", "gain", "grid"]),
    ):
        visit(run="tuned", role=role)
        expect_pressed(tab, "Role", label)
        expect_names(tab, *names)
    visit(run="tuned", role="all", search="/^(note|gain)$/")
    expect_names(tab, "gain", "note")


def test_the_viewer(tab, visit):
    block = {"run": "tuned", "variable": "block", "mode": "values"}
    visit(**block, view_as="6, -1", select="1:3, ::5")
    expect(tab.values).to_have_text(texts(BLOCK.reshape(6, -1)[1:3, ::5]))
    visit(**block, down="3", across="1", at="1,0,2,0")
    expect(tab.values).to_have_text(texts(BLOCK[1, :, 2, :].T))

    visit(**block | {"mode": "picture"}, down="2,0", across="3,1", cell="0,2,1,3")
    expect(tab.readout).to_have_text(f"[0, 2, 1, 3] = {BLOCK[0, 2, 1, 3]}")
    tab.picture.press("ArrowDown")
    tab.picture.press("ArrowRight")
    expect(tab.readout).to_have_text(f"[1, 0, 1, 4] = {BLOCK[1, 0, 1, 4]}")

    grid = {"run": "tuned", "variable": "grid/Adam"}
    visit(**grid, window="100,10,103,13", scale="12.5")
    expect(tab.role("textbox", "Colour limit")).to_have_value("12.5")
    tab.picture.hover()
    expect(tab.readout).to_have_text(re.compile(r"^\[10[0-2], 1[0-2]\] = "))
    visit(**grid, mode="rows")
    expect(tab.role("img", re.compile("principal components"))).to_be_visible()


def test_columns_and_sides_of_a_comparison(tab, visit):
    link = {"view": "compare", "compare": LINEUP, "variable": "grid", "cell": "0,0"}
    visit(**link, column="1", scale="7", delta_scale="0.25")
    expect(tab.readout).to_have_text(re.compile(r"A = 1\.0\sB = 4\.0\sΔ = 3"))
    expect(tab.role("textbox", "Colour limit A, B")).to_have_value("7")
    expect(tab.role("textbox", "Colour limit Δ")).to_have_value("0.25")
    visit(**link, side="all")
    expect(tab.readout).to_have_text(re.compile(r"A = 1\.0\sB = 2\.0\sΔ = 1"))
    expect(tab.role("application")).to_have_count(3)
    for side, value in (("a", "3"), ("b", "6"), ("delta", "3")):
        visit(view="compare", compare=LINEUP, variable="gain", mode="values", side=side)
        expect_pressed(tab, "Side", {"a": "A$", "b": "B$", "delta": "Δ"}[side])
        expect(tab.values).to_have_count(4)
        expect(tab.values.nth(1)).to_have_text(re.compile(rf"^{value}(\.0)?$"))


def test_statuses_and_options_of_a_comparison(tab, visit):
    link = {"view": "compare", "compare": RELATIVES}
    for keys, names in (
        ({"status": "identical"}, ["same", "fc/bias"]),
        ({"status": "identical", "infer": "0"}, ["same"]),
        ({"status": "identical", "infer": "1"}, ["same", "fc/bias"]),
        ({"status": "changed"}, ["moved", "nudged", "tiny", "left", "right"]),
        ({"status": "close", "rtol": "0.02"}, ["nudged"]),
        ({"status": "close", "atol": "0.2"}, ["tiny"]),
        ({"status": "shape"}, ["grown"]),
        ({"status": "unpaired"}, ["old_gate", "new_gate"]),
        ({"status": "changed", "search": "gate", "renames": [["^old", "new"]]}, ["old_gate"]),
        ({"status": "all", "search": "gate"}, ["old_gate", "new_gate"]),
        ({"search": "gate", "pairs": [["old_gate", "new_gate"]]}, ["old_gate"]),
    ):
        visit(**link, **keys)
        expect_names(tab, *names)
    visit(**link, status="unreadable")
    expect_pressed(tab, "Status", "Unreadable")

    visit(**link, variable="grown", overlap="1")
    expect(tab.figure("max |Δ|")).to_have_text("0")
    visit(**link, variable="grown", overlap="0")
    expect(tab.role("button", "Compare the overlap")).to_be_visible()
    crossed = {"pairs": [["left", "right"], ["right", "left"]], "variable": "left"}
    for side, change in (("a", "20"), ("b", "30")):
        visit(**link, **crossed, named_in=side)
        expect(tab.figure("max |Δ|")).to_have_text(re.compile(rf"^{change}\b"))


def test_history(tab, visit):
    link = {"view": "history", "run": "base", "checkpoint": "model-3"}
    for keys, last in (
        ({"metric": "previous"}, "50 %"),
        ({"metric": "first"}, "200 %"),
        ({"metric": "nonsense"}, "50 %"),
        ({"metric": "norm"}, "15"),
        ({"metric": "zeros"}, "50 %"),
        ({"metric": "run", "against": ["twin", "model"]}, "identical"),
        ({"metric": "run", "against": ["tuned", "model"]}, "50 %"),
    ):
        visit(**link, **keys)
        expect(tab.row("gain").locator(".map-cell").last).to_have_text(last)

    for tag in ("rate", "loss"):
        visit(**link, scalar=["base/train", tag])
        expect(tab.role("img", f"{tag} by step")).to_be_visible()
    for statistic, words in (
        *(("mean", "mean"), ("std", "standard deviation"), ("min", "minimum")),
        *(("max", "maximum"), ("zeros", "share of zeros"), ("l2", "L2 norm")),
    ):
        visit(**link, variable="gain", statistic=statistic)
        expect(tab.role("img", f"The {words} by step")).to_be_visible()

    for series, name in (("ema", "averaged"), ("model", "gain")):
        visit(view="history", run="base", checkpoint="deleted-9", series=series)
        expect(tab.row(name)).to_be_visible()
