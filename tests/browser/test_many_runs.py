"""Many runs as whole models, and the viewer's Spectrum and Rows."""

import csv
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import checkpoints
from tests.support import sweeps
from tests.support.tensorboard import serve

RUNS = ["lr0.002_seed0", "lr0.002_seed1", "lr0.01_seed0", "lr0.01_seed1", "lr50_seed0"]
LINEUP = [[run, "model-30.safetensors"] for run in (*RUNS, "lr0.005_seed0", "wide_seed0")]
FIFTY = [f"wide_sweep/{number}" for number in range(50)]
PAIR = {"view": "compare", "compare": [[run, "model-1.safetensors"] for run in ("base", "tuned")]}
BASE = sweeps.start(0, {"embed": (200, 12)})["embed"]
TUNED = np.concatenate([BASE, BASE[:2]])
TUNED[:128] += np.linspace(1, 2, 128, dtype=np.float32)[:, None]


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("many")
    sweeps.write(logdir)
    for run, values in (("base", BASE), ("tuned", TUNED)):
        layers = {f"h.{n}.weight": values[n : n + 9].copy() for n in range(3)}
        sweeps.write_run(logdir / run, {1: {"embed": values, **layers}})
    (logdir / "tuned/vocab.txt").write_text("".join(f"<b>{row}\n" for row in range(202)))
    for number, run in enumerate(FIFTY):
        tensors = sweeps.trained(number % 5, np.nan if number == 40 else 0.01, number)
        sweeps.write_run(logdir / run, {1: tensors}, number=number)
    checkpoints.age(logdir)
    with serve("--logdir", logdir) as running:
        yield running


def test_many_runs_open_as_whole_models(tab, server):
    tab.open(server, view="compare", compare=LINEUP)
    expect(tab.role("heading", re.compile("The rest group by the seed"))).to_be_visible()
    tab.settle()
    lines = tab.role("table", "Runs").locator("tbody tr")
    expect(lines.nth(5)).to_contain_text("NaN or Inf at step 30")
    expect(lines.nth(6)).to_contain_text("another architecture")
    expect(tab.role("img", re.compile("weight space"))).to_contain_text("lr0.01_seed1")
    expect(tab.role("list", "Off the map")).to_contain_text("lr50_seed0")
    assert tab.serious_violations() == []
    with tab.download("Export the runs as CSV").open() as file:
        assert [line["run"] for line in csv.DictReader(file)] == [run for run, _ in LINEUP]

    tab.press("val_loss")
    tab.press("val_loss")
    expect(lines.first).to_contain_text("lr50_seed0")
    for pick, step in (("Best", "20"), ("Step 10", "10"), ("Newest", "30")):
        tab.frame.get_by_label("Saves").select_option(label=pick)
        expect(lines.first.locator("td").nth(1)).to_have_text(step)

    apart = sweeps.distances([sweeps.trained(seed, 0.01, 30) for seed in (0, 1)])[0, 1]
    tab.frame.get_by_title(f"lr0.01_seed0 to lr0.01_seed1: {apart:.4g}").click()
    expect(tab.row("in.weight")).to_be_visible()
    assert json.loads(tab.settings["compare"]) == LINEUP[2:4]


def test_fifty_runs(tab, server):
    pair = [[run, "model-1.safetensors"] for run in FIFTY[:2]]
    tab.open(server, view="compare", compare=pair, run_filter="wide_sweep")
    tab.press("Newest of matching runs")
    lines = tab.role("table", "Runs").locator("tbody tr")
    expect(lines).to_have_count(50)
    expect(lines.nth(40)).not_to_be_in_viewport()
    tab.press("Show the 1 with findings first")
    expect(lines.first).to_contain_text(re.compile("wide_sweep/40.*NaN or Inf"))

    cells = tab.frame.locator(".distances [role=gridcell]")
    expect(cells).to_have_count(49 * 49)
    apart = sweeps.distances([sweeps.trained(0, 0.01, step) for step in (0, 5)])[0, 1]
    tab.frame.get_by_title("wide_sweep/0 to wide_sweep/5:").hover()
    expect(tab.frame.locator(".distances output")).to_contain_text(f"{apart:.4g}")
    assert tab.frame.locator(".sweep").evaluate("view => view.scrollWidth <= view.clientWidth")


def test_a_link_with_a_variable_still_shows_it(tab, server):
    tab.open(server, view="compare", compare=LINEUP[:3], variable="in.weight")
    expect(tab.title).to_have_text("in.weight")
    tab.press("Whole models")
    expect(tab.role("grid", "Distances").get_by_role("gridcell")).to_have_count(9)
    tab.press("By variable")
    expect(tab.title).to_have_text("in.weight")


def test_the_spectrum_of_a_change(tab, server):
    tab.open(server, **PAIR, figure="rank_90")
    tab.frame.locator("[aria-description='weight, layer 1: 1']").click()
    tab.press("Spectrum")
    expect(tab.role("heading", "1 of 9 directions holds 90 % of Δ")).to_be_visible()
    tab.role("group", "Side").get_by_role("button", name="A").click()
    values = np.linalg.svd(BASE[1:10].astype(float), compute_uv=False)
    expect(tab.figure("Stable rank")).to_have_text(f"{values @ values / values[0] ** 2:.3g}")
    tab.press("Log")
    assert tab.serious_violations() == []


def test_rows_are_named_found_and_exported(tab, server):
    tab.open(server, **PAIR, variable="embed", mode="rows", overlap=1)
    expect(tab.text("Only rows 0 to 127 moved. B adds rows 200 to 201.")).to_be_visible()
    tab.press("Next")
    tab.press("Next")
    expect(tab.text("101 to 130 of 130")).to_be_visible()
    with tab.download("Export the rows as CSV").open() as file:
        assert len(list(csv.DictReader(file))) == 130
    tab.frame.get_by_label("Find a token or row").fill("<b>150")
    expect(tab.role("table", "Found").get_by_role("link")).to_have_text(["150"])
    assert tab.serious_violations() == []
    tab.press("By column")
    expect(tab.role("heading", "12 of 12 columns moved")).to_be_visible()
    tab.role("table", "Moved most").get_by_role("link", name="5").click()
    expect(tab.readout).to_contain_text("[0, 5]")
