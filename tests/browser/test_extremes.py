"""Damage, hostile names and great numbers."""

import os
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save_file

from tests.browser.checkpoints import HOSTILE_NAME, HOSTILE_RUN, KERNEL, LONG_NAME, MATRIX, save
from tests.support.bundles import save_sparse
from tests.support.tensorboard import serve


def test_damage_is_named_and_hides_nothing_else(tab, known):
    tab.open(known, run="damaged", checkpoint="model-3", variable="second", mode="values")
    expect(tab.checkpoint("damaged", 3)).to_contain_text("incomplete")
    expect(tab.role("alert")).to_contain_text("cut short")
    tab.checkpoint("damaged", 2).click()
    expect(tab.values.first).to_have_text(str(KERNEL[0, 0, 0, 0]))

    tab.press("Verify damaged")
    dialog = tab.role("dialog")
    expect(dialog).to_contain_text("The newest whole checkpoint is model-1.")
    expect(dialog.get_by_role("row", name="model-2")).to_contain_text("damagedfirst:")
    assert tab.serious_violations() == []
    dialog.get_by_role("link", name="model-1").first.click()
    expect(tab.checkpoint("damaged", 1)).to_have_attribute("aria-current", "true")
    expect(tab.checkpoint("damaged", 2)).to_contain_text("step 2damaged")
    tab.allow_refusals()


def test_hostile_names_stay_text(tab, known):
    tab.open(known, run="kinds")
    tab.press(HOSTILE_RUN)
    tab.choose(LONG_NAME)
    tab.choose(HOSTILE_NAME)
    tab.restart()
    expect(tab.title).to_have_text(HOSTILE_NAME)
    namespace = {}
    exec(tab.copied_python(), namespace)
    np.testing.assert_array_equal(namespace["values"], MATRIX)
    assert "os" not in namespace

    for view in ("History", "Compare", "Inspect"):
        tab.follow(view)
        expect(tab.row(HOSTILE_NAME)).to_be_visible()
        expect(tab.frame.locator("img")).to_have_count(0)
        assert tab.frame.locator("body").evaluate("body => body.scrollWidth <= body.clientWidth")
    assert tab.page.evaluate("window.hacked") is None
    # Compare may have met the damaged run.
    tab.allow_refusals()


def test_a_runaway_regular_expression_is_stopped(tab, known):
    tab.open(known, run=HOSTILE_RUN)
    tab.enter("Search variables", "/^(a+)+$/")
    tab.choose(LONG_NAME)
    expect(tab.role("alert")).to_contain_text("takes too long")


@pytest.fixture(scope="module")
def crowded(browser, tmp_path_factory):
    logdir, seeds = tmp_path_factory.mktemp("crowded"), tmp_path_factory.mktemp("seeds")
    names = [f"layer_{number // 10}/w{number % 10}" for number in range(100_000)]
    # TensorFlow takes many seconds to save so many.
    (logdir / "wide").mkdir()
    numbered = {name: np.array(float(number)) for number, name in enumerate(names)}
    save_file(numbered, logdir / "wide/model.safetensors")
    save(seeds / "model", {"w": [1.5]})
    for run in range(200):
        (logdir / f"sweep/{run}").mkdir(parents=True)
        for step in range(1, 51):
            for seed in seeds.iterdir():
                os.link(seed, logdir / f"sweep/{run}/model-{step}{seed.suffix}")
    with serve("--logdir", logdir) as server:
        yield server


def test_a_hundred_thousand_variables(tab, crowded):
    tab.open(crowded, run="wide")
    expect(tab.role("treegrid")).to_have_attribute("aria-rowcount", "110001")
    assert tab.names.count() < 60
    tab.role("treegrid").press("End")
    expect(tab.values).to_have_text(["99999.0"])
    tab.enter("Search variables", "/_5432.w[12]$/")
    expect(tab.names).to_have_text(["layer_5432", "w1", "w2"])
    tab.choose("layer_5432/w1")
    expect(tab.values).to_have_text(["54321.0"])


def test_two_hundred_runs_of_fifty_checkpoints(tab, crowded):
    tab.open(crowded, run="sweep/150", checkpoint="model-7", mode="values")
    expect(tab.checkpoint("sweep/150", 7)).to_be_in_viewport()
    assert tab.role("listitem").count() < 60
    tab.enter("Filter runs", "/^sweep.199$/")
    expect(tab.role("button", "46 earlier…")).to_have_count(1)
    tab.press("46 earlier…")
    tab.checkpoint("sweep/199", 30).click()
    expect(tab.role("main")).to_contain_text(re.compile("sweep/199 · model-30"))
    expect(tab.values).to_have_text(["1.5"])

    tab.page.set_viewport_size({"width": 1100, "height": 700})
    tab.follow("History")
    tab.press("Norm")
    tab.settle()
    tab.row("w").locator("canvas").hover()
    expect(tab.role("status", "Cell")).to_have_text(re.compile(r"step 2[56]: 1.5 · w"))


def test_a_tensor_too_large_to_finish_shows_a_labelled_sample(tab, tmp_path):
    save_sparse(tmp_path / "run/c-1", (1 << 26, 1 << 12))
    with serve("--logdir", tmp_path) as server:
        tab.open(server)
        labels = tab.frame.get_by_text("sampled", exact=True)
        expect(labels).to_have_count(2)  # The figures and the picture.
        expect(tab.role("progressbar").first).to_be_visible()
        tab.enter("Selection", "-1, :3")
        tab.press("Values")
        expect(tab.values).to_have_text(["0.0"] * 3)
        tab.page.goto("about:blank")
