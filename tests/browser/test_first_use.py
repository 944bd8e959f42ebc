"""What a new user tries: half-finished input, other screens, long names and runs that change."""

import csv
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint
from tests.browser import checkpoints
from tests.browser.checkpoints import CUBE, MATRIX
from tests.support.tensorboard import serve

SCREEN = {"width": 1500, "height": 860}
NPY, CSV = "Export the selection as .npy", "Export the selection as CSV"
ENDING = "_resnet50_imagenet_cosine_schedule_with_warmup_seed1"
VIEW = Path(__file__).parents[1] / "fixtures/view.pt"
SMALL = MATRIX[:8, :4]
OUTLIERS = [(100 + 90 * (n // 7), 100 + 150 * (n % 7)) for n in range(42)]
NAN_AT, LOWEST_AT = (901, 1003), (803, 501)
SPIKY = np.random.default_rng(1).normal(size=(1000, 1200)).astype("float32")
SPIKY[tuple(zip(*OUTLIERS, strict=True))] = 60 + np.arange(42)
SPIKY[NAN_AT], SPIKY[LOWEST_AT] = np.nan, -8


def save(path, **tensors):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: np.ascontiguousarray(values) for name, values in tensors.items()}, path)


def step(number):
    return f"model-{number}.safetensors"


def pair(*runs):
    return [[run, step(1)] for run in runs]


@pytest.fixture(scope="module")
def logdir(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("first_use")
    narrow = np.array([1.0234375, 65536], ml_dtypes.bfloat16)
    for number in (1, 2, 3):
        save(root / "one" / step(number), matrix=MATRIX * number, cube=CUBE, narrow=narrow)
    save(root / "spiky" / step(1), spiky=SPIKY)
    for run in range(5):
        for number in (1, 2):
            moved = SMALL * (1 + run * number / 10)
            save(root / f"sweep{run}" / step(number), kernel=moved, bias=moved[0], still=SMALL)
    cut = root / "sweep4" / step(2)
    cut.write_bytes(cut.read_bytes()[:-8])
    save(root / "old" / step(1), layer_1=SMALL, layer_2=-SMALL, gate=SMALL[0])
    save(root / "new" / step(1), block1=SMALL * 2, block2=SMALL * 3, door=SMALL[1])
    for rate in ("0.01", "0.11"):
        save(root / f"lr{rate}{ENDING}" / step(1), w=SMALL)
    for number in (10, 20, 30, 40):
        save(root / "steady" / step(number), w=MATRIX + number / 100)
        save(
            root / "forked" / step(number),
            w=MATRIX * (1e6 if number == 40 else 1 + number // 30) + number / 100,
        )
        save(root / "pruned" / step(number), w=SMALL * number)
    (root / "view").mkdir()
    shutil.copy(VIEW, root / "view/model-1.pt")
    checkpoints.save(root / "index_only/model-1", {"w": MATRIX, "w/Adam": MATRIX})
    checkpoints.data_file(root / "index_only/model-1").unlink()
    (root / "keyed").mkdir()
    shutil.copy(VIEW.parent / "pytorch/adam.pt", root / "keyed")
    checkpoints.age(root)
    return root


@pytest.fixture(scope="module")
def server(logdir):
    with serve("--logdir", logdir) as started:
        yield started


@pytest.fixture
def visit(tab, server):
    tab.page.set_viewport_size(SCREEN)
    yield lambda **settings: tab.open(server, **settings)
    tab.allow_refusals()


def copied_values(tab):
    expect(tab.text("Copied")).to_have_count(0)
    namespace = {}
    exec(tab.copied_python(), namespace)
    return namespace["values"]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def test_an_export_takes_a_selection_that_was_typed_without_enter(visit):
    tab = visit(run="one", checkpoint=step(1), variable="matrix")
    tab.settle()

    def delay(route):
        tab.page.wait_for_timeout(150)
        route.continue_()

    tab.page.route(re.compile(r"/layout\?"), delay)
    tab.role("textbox", "Selection").fill("10:20, :8")
    assert_same(np.load(tab.download(NPY)), MATRIX[10:20, :8])
    tab.role("textbox", "Selection").fill("5, 1:3")
    assert_same(copied_values(tab), MATRIX[5, 1:3])
    tab.role("textbox", "View as").fill("40, 600")
    assert_same(np.loadtxt(tab.download(CSV), "float32", delimiter=","), MATRIX.reshape(40, 600))


def test_an_export_follows_the_sliders_and_keeps_new_axes(visit):
    tab = visit(run="one", checkpoint=step(1), variable="cube")
    tab.role("slider", "axis 0").fill("2")
    assert_same(np.load(tab.download(NPY)), CUBE[2])
    assert_same(copied_values(tab), CUBE[2])
    tab.role("checkbox", "all slices").check()
    assert_same(np.load(tab.download(NPY)), CUBE)
    tab.enter("Selection", "1, 1, None, 2:5")
    assert_same(np.load(tab.download(NPY)), CUBE[1, 1, None, 2:5])
    assert_same(copied_values(tab), CUBE[1, 1, None, 2:5])


def test_narrow_floats_are_shown_and_exported_as_float32(visit):
    tab = visit(run="one", checkpoint=step(1), variable="narrow", mode="values")
    expect(tab.values).to_have_text(["1.0234375", "65536.0"])
    assert np.loadtxt(tab.download(CSV), delimiter=",").tolist() == [1.0234375, 65536]


def test_a_comparison_is_exported_with_every_column_and_the_rows_on_show(visit):
    runs = [f"sweep{run}" for run in range(5)]
    tab = visit(
        view="compare", compare=pair(*runs), rtol=0.15, search="/^(kern|sti)/", status="changed"
    )
    expect(tab.names).to_have_text(["kernel"])
    with tab.download("Export the table as CSV").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["run_b"], row["step_b"], row["a"], row["status"]) for row in rows] == [
        (run, "1", "kernel", "close" if run == "sweep1" else "changed") for run in runs[1:]
    ]
    assert {(row["run_a"], row["rtol"]) for row in rows} == {("sweep0", "0.15")}
    exported = json.loads(tab.download("Export the table as JSON").read_text())
    assert exported["options"]["rtol"] == 0.15
    assert [one["b"]["run"] for one in exported["columns"]] == runs[1:]
    assert [(row["column"], row["name"]) for row in exported["rows"]] == [
        (n, "kernel") for n in range(4)
    ]


def test_the_newest_of_matching_runs_keeps_a_and_names_an_older_step(visit):
    tab = visit(view="compare", compare=pair("sweep0", "sweep1"), run_filter="/sweep[34]/")
    expect(tab.role("button", "sweep0")).to_have_count(0)
    tab.press("Newest of matching runs")
    tab.press("By variable")
    headers = tab.role("treegrid").get_by_role("columnheader")
    expect(headers).to_have_text([re.compile("Variable"), "B1sweep3", "B2sweep4 · step 1"])
    assert json.loads(tab.settings["compare"]) == [
        ["sweep0", step(1)],
        ["sweep3", step(2)],
        ["sweep4", step(1)],
    ]


def test_the_active_column_is_marked_and_in_sight(visit):
    lineup = [*pair(*(f"sweep{run}" for run in range(5))), ["sweep1", step(2)]]
    tab = visit(view="compare", compare=lineup, variable="kernel")
    expect(tab.title).to_have_text("kernel")
    active = tab.role("treegrid").locator("[role=columnheader][aria-current]")
    for key, letter in (("ArrowRight", "B5"), ("ArrowLeft", "B1")):
        for _ in range(4):
            tab.role("treegrid").press(key)
        expect(active).to_contain_text(letter)
        expect(active).to_be_in_viewport(ratio=0.99)
    names = tab.role("treegrid").get_by_role("columnheader").first.bounding_box()
    assert active.bounding_box()["x"] >= names["x"] + names["width"] - 1


def test_rules_say_what_they_paired_and_survive_a_swap(visit):
    tab = visit(view="compare", compare=pair("old", "new"), infer=0)
    tab.press("Options (1)")
    for pattern, replacement in ((r"layer_(\d)", "block$1"), ("nothing", "here")):
        tab.frame.get_by_label("Regular expression").fill(pattern)
        tab.enter("Replacement", replacement)
    counts = tab.role("dialog").get_by_text(re.compile(r"^paired \d"))
    expect(counts).to_have_text(["paired 2", "paired 0"])
    tab.press("Close")
    tab.press("Swap A and B")
    expect(tab.row("block2")).to_contain_text("133 %")
    tab.press(re.compile("^Use old step 1 as A"))
    expect(tab.row("layer_2")).to_contain_text("400 %")


def test_a_pair_that_does_not_fit_is_set_aside(visit):
    pairs = [["gate", "door"], ["layer_1", "blok1"]]
    tab = visit(view="compare", compare=pair("old", "new"), pairs=pairs, infer=0)
    expect(tab.row("gate")).to_contain_text("%")
    expect(tab.text(re.compile("layer_1 → blok1 is set aside"))).to_be_visible()
    tab = visit(view="compare", compare=pair("sweep0", "sweep1"), pairs=pairs)
    expect(tab.row("kernel")).to_contain_text("10 %")
    expect(tab.text(re.compile("gate → door is set aside"))).to_be_visible()


def test_numbers_are_understood_as_people_type_them(visit):
    tab = visit(view="compare", compare=pair("sweep0", "sweep1"), variable="kernel")
    tab.enter("Colour limit Δ", "0,5")
    assert tab.wait_for_setting("delta_scale") == "0.5"
    tab.press("Options")
    for typed, meant in (("1%", "0.01"), ("0,02", "0.02"), ("a lot", "0.02")):
        tab.enter("rtol", typed)
        expect(tab.role("textbox", "rtol")).to_have_value(meant)
    expect(tab.role("dialog").get_by_role("alert")).to_contain_text("“a lot” is not a number")


def point_near(tab, cell, end=SPIKY.shape):
    """Moves the pointer a few pixels beside a cell of the heat map, as a hand would."""
    box = tab.picture.bounding_box()
    corner = np.array([box["y"] + box["height"], box["x"] + box["width"]])
    # The axes take an unknown part of the box, so the scale is read off a point in the picture.
    probe = np.array([box["y"] + 40, box["x"] + 60])
    tab.page.mouse.move(0, 0)
    expect(tab.readout).to_have_count(0)
    tab.page.mouse.move(*probe[::-1])
    probed = np.array(json.loads(tab.readout.inner_text().partition(" =")[0])) + 0.5
    pixels = (corner - probe) / (end - probed)
    y, x = corner - (end - np.array(cell) - 0.5) * pixels
    tab.page.mouse.move(x + 4, y - 3)


def test_many_outliers_stay_ringed_until_their_values_can_be_read(visit):
    tab = visit(run="spiky", variable="spiky")
    expect(tab.text("outlier")).to_be_visible()
    tab.settle()
    for cell in (OUTLIERS[0], OUTLIERS[-1]):
        point_near(tab, cell)
        expect(tab.readout).to_have_text(f"{list(cell)} = {SPIKY[cell]}")
    tab = visit(run="spiky", variable="spiky", window="50,50,150,170")
    expect(tab.text("pooled")).to_have_count(0)
    tab.settle()
    point_near(tab, OUTLIERS[0], (150, 170))
    expect(tab.readout).to_have_text("[100, 100] = 60.0")
    expect(tab.text("outlier")).to_be_visible()
    tab = visit(run="spiky", variable="spiky", window="97,97,103,103")
    expect(tab.text("outlier")).to_have_count(0)


def test_a_nan_mark_and_the_extremes_lead_to_their_elements(visit):
    tab = visit(run="spiky", variable="spiky")
    expect(tab.text("pooled")).to_be_visible()
    tab.settle()
    point_near(tab, NAN_AT)
    tab.page.mouse.down()
    tab.page.mouse.up()
    assert tab.wait_for_setting("cell") == "901,1003"
    for target, cell in (("max", OUTLIERS[-1]), ("min", LOWEST_AT)):
        tab.figure(target).get_by_role("button").click()
        expect(tab.readout).to_have_text(f"{list(cell)} = {SPIKY[cell]}")


def test_long_names_show_the_part_that_differs_and_the_sidebar_widens(visit):
    tab = visit(run="one", run_filter="resnet")
    sidebar = tab.role("complementary", "Runs")
    expect(tab.role("button", f"lr0.01{ENDING}")).to_be_visible()
    for head in ("lr0.01", "lr0.11"):
        expect(sidebar.get_by_text(head, exact=True)).to_be_in_viewport(ratio=0.99)
    width = sidebar.bounding_box()["width"]
    divider = tab.role("separator", "Width of the list of runs")
    divider.drag_to(tab.role("main"), force=True, target_position={"x": 100, "y": 300})
    assert sidebar.bounding_box()["width"] == pytest.approx(width + 100, abs=3)
    for _ in range(2):
        divider.press("ArrowLeft")
    assert sidebar.bounding_box()["width"] < width


def test_the_key_under_a_title_finds_its_variable(visit, logdir):
    variable = open_checkpoint(logdir / "keyed/adam.pt")["rnn.bias_ih_l0"]
    tab = visit(run="keyed", variable=variable.name)
    expect(tab.text(f"key {variable.key}")).to_be_visible()
    tab.enter("Search variables", variable.key)
    expect(tab.role("rowheader", variable.name)).to_be_visible()
    expect(tab.role("rowheader", "rnn.bias_hh_l0")).to_have_count(0)


def test_a_link_from_a_larger_screen_shows_its_cell_and_back_undoes_a_step(visit):
    place = {"mode": "values", "window": "100,0,160,20", "cell": "158,19"}
    tab = visit(run="one", checkpoint=step(1), variable="matrix", **place)
    marked = tab.role("grid", "Values").locator("[aria-selected=true]")
    expect(marked).to_have_text(str(MATRIX[158, 19]))
    slider = tab.role("slider", "step")
    box = slider.bounding_box()
    slider.hover(position={"x": 4, "y": box["height"] / 2})
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"], box["y"] + box["height"] / 2, steps=6)
    tab.page.mouse.up()
    slider.press("ArrowLeft")
    for number in (2, 3):
        expect(marked).to_have_text(str((MATRIX * number)[158, 19]))
        tab.page.go_back()
    expect(marked).to_have_text(str(MATRIX[158, 19]))


def test_details_give_the_real_reason_for_the_size(visit):
    tab = visit(run="view")
    tab.press("Details")
    expect(tab.role("dialog").get_by_role("heading", level=3)).to_contain_text("no variable uses")
    tab.press("Close")
    tab = visit(run="index_only")
    expect(tab.role("main")).to_contain_text("index_only")
    tab.press("Details")
    expect(tab.role("dialog")).to_contain_text("192 kB of values are missing")
    expect(tab.role("dialog")).not_to_contain_text("times the size")
    expect(tab.role("dialog").get_by_role("row", name="Weights")).to_contain_text("0 B")


def test_history_follows_a_trainer_that_deletes_old_saves(visit, logdir):
    tab = visit(view="history", run="pruned", checkpoint=step(20), run_filter="pruned")
    expect(tab.role("link", "Open values")).to_be_visible()
    tab.settle()
    (logdir / "pruned" / step(10)).unlink()
    tab.role("combobox", "of").select_option(label="Optimizer")
    expect(tab.checkpoint("pruned", 10)).to_have_count(0)
    tab.role("combobox", "of").select_option(label="Weights")
    tab.settle()
    (logdir / "pruned" / step(20)).unlink()
    tab.follow("Open values")
    expect(tab.figure("max")).to_have_text(f"{SMALL.max() * 40:.4g}")
    expect(tab.checkpoint("pruned", 20)).to_have_count(0)


def test_history_says_where_two_runs_part(visit):
    series = "model.safetensors"
    tab = visit(view="history", run="steady", metric="run", against=["forked", series])
    expect(tab.text(re.compile("identical up to step 20, and part at step 30"))).to_be_visible()
    tab.role("combobox", "run").select_option(label="one")
    expect(tab.text(re.compile("share no step"))).to_be_visible()


def test_an_exploded_save_leaves_the_other_distributions_readable(visit):
    tab = visit(view="history", run="forked", run_filter="forked")
    ridges = tab.frame.locator(".ridge")
    expect(ridges.last).to_contain_text("own scale")
    expect(tab.text("own scale")).to_have_count(1)
    ticks = tab.frame.locator(".ridges .rule + text").all_text_contents()
    assert 4 <= float(ticks[-1]) <= 10


def test_the_pytorch_lines_on_the_empty_page_make_a_checkpoint_appear(tab, tmp_path):
    with serve("--logdir", tmp_path) as empty:
        tab.open(empty)
        lines = tab.frame.locator("pre").inner_text().partition("# PyTorch")[2]
        # Like PyTorch, this stand-in fails if the folder does not exist.
        torch = SimpleNamespace(save=lambda _, path: shutil.copyfile(VIEW, path))
        model = SimpleNamespace(state_dict=dict)
        exec(lines, {"torch": torch, "model": model, "logdir": tmp_path, "step": 7})
        expect(tab.checkpoint("my_run", 7)).to_be_visible()
        tab.page.goto("about:blank")
