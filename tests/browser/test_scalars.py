import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.events import log, save_all
from tests.support.tensorboard import serve


@pytest.fixture(scope="module")
def logged(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("logged")
    points = []
    for step in range(1, 101):
        points.append(("loss", step, 1000 - step))
        if step % 10 == 0:
            points += [("val_loss", step, abs(step - 20) + 0.5), ("val_acc", step, step / 100)]
    log(logdir / "clear", points)
    save_all(logdir / "clear", [f"step_{step}.npz" for step in (*range(10, 100, 10), 95)])
    log(logdir / "unclear", [("loss", step, 1000 - step) for step in range(1, 321)])
    save_all(logdir / "unclear", [f"epoch_{epoch}.npz" for epoch in range(1, 7)])
    for run in range(8):
        log(logdir / f"more{run}", points[:30])
        save_all(logdir / f"more{run}", ["step_10.npz", "step_20.npz"])
    with serve("--logdir", logdir) as server:
        yield server


def test_the_sidebar_gives_each_saves_value_and_keeps_the_best_in_sight(tab, logged):
    tab.open(logged, run="clear")
    expect(tab.checkpoint("clear", 20)).to_have_text(re.compile(r"best\s*0\.5$"))
    earlier = tab.checkpoint("clear", 95).get_by_title(re.compile("at step 90 .* before this save"))
    expect(earlier).to_have_text("70.5")
    tab.role("combobox", "Scalar of clear").select_option(label="val_acc")
    expect(tab.checkpoint("clear", 90)).to_have_text(re.compile(r"best\s*0\.9$"))
    assert json.loads(tab.settings["scalar"]) == ["clear", "val_acc"]


def test_an_unclear_placement_shows_no_curve_until_it_is_corrected(tab, logged):
    tab.open(logged, view="history", run="unclear")
    expect(tab.text("It is not shown: nothing shows how")).to_be_visible()
    expect(tab.role("img", "loss by step")).to_have_count(0)
    tab.enter("Its step at a save", "fifty")
    expect(tab.text("'fifty' is not a placement")).to_be_visible()
    tab.enter("Its step at a save", "50 * epoch")
    expect(tab.role("img", "loss by step")).to_be_visible()
    tab.restart()
    expect(tab.checkpoint("unclear", 6)).to_have_text(re.compile(r"best\s*700$"))
    expect(tab.checkpoint("unclear", 6)).to_be_in_viewport()
    tab.row("w").locator(".map-cell").last.hover()
    expect(tab.role("status", "Cell")).to_contain_text(
        re.compile(r"loss \d+ at step \d+ of the log")
    )
