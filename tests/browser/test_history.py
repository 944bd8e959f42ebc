import re

import numpy as np
from playwright.sync_api import expect

from tb_ckpt_plugin import open_checkpoint


def cells(tab, name):
    return tab.row(name).locator(".map-cell")


def test_two_clicks_lead_from_a_run_to_its_first_nan(tab, demo, demo_logdir):
    tab.open(demo, run="high_lr")
    tab.follow("History")
    finding = tab.role("list", "Findings").get_by_role("listitem").first
    expect(finding).to_contain_text("First NaN at step 80")
    expect(finding).to_contain_text("The last clean checkpoint is ckpt-60")
    expect(tab.checkpoint("high_lr", 80)).to_contain_text("NaN")
    expect(tab.checkpoint("high_lr", 60)).not_to_contain_text("NaN")

    evidence = finding.get_by_role("link", name=re.compile(r"\["))
    name, index = re.match(r"(.*)\[(.*)\]", evidence.inner_text()).groups()
    evidence.click()
    expect(tab.title).to_have_text(name)
    expect(tab.readout).to_have_text(re.compile(rf"\[{index}\] = nan", re.I))
    stored = open_checkpoint(demo_logdir / "high_lr/ckpt-80")[name]
    assert np.isnan(stored[tuple(map(int, index.split(",")))])


def test_a_cell_of_the_map_opens_its_comparison(tab, demo, demo_logdir):
    before, after = (
        open_checkpoint(demo_logdir / f"finetune/ckpt-{step}")["hidden/kernel"][...]
        for step in (40, 60)
    )
    change = f"{np.linalg.norm(after - before) / np.linalg.norm(before) * 100:.3g} %"
    tab.open(demo, view="history", run="finetune")
    expect(cells(tab, "conv1/kernel")).to_have_text([""] + ["unchanged"] * 5)
    cell = cells(tab, "hidden/kernel").nth(2)
    expect(cell).to_have_text(change)
    expect(tab.role("img", "loss by step")).to_be_visible()
    cell.hover()
    expect(tab.role("status", "Cell")).to_contain_text(re.compile(r"loss \S+ at step 60"))
    cell.click()
    expect(tab.title).to_have_text("hidden/kernel")
    expect(tab.figure("‖Δ‖ / ‖A‖")).to_have_text(change)


def test_other_measures_and_one_variable_across_runs(tab, demo, demo_logdir):
    tab.open(demo, view="history", run="baseline")
    expect(tab.role("list", "Findings")).to_have_text(re.compile("Nothing unusual"))
    tab.press("Norm")
    newest = open_checkpoint(demo_logdir / "baseline")["conv2/kernel"][...]
    expect(cells(tab, "conv2/kernel").last).to_have_text(f"{np.linalg.norm(newest):.3g}")
    tab.press("Against another run")
    expect(cells(tab, "conv2/kernel").last).to_have_text("identical")
    tab.role("combobox", "beside").select_option(label="learning_rate")
    expect(tab.role("img", "learning_rate by step")).to_be_visible()

    tab.choose("conv2/kernel")
    chosen = tab.role("region", "Chosen variable")
    expect(chosen.locator(".ridge text")).to_have_text([str(step) for step in range(20, 121, 20)])
    legend = ["baseline", "finetune", "high_lrNaN or Inf from 80"]
    expect(chosen.locator(".legend-entry")).to_have_text(legend)


def test_a_search_finds_a_stored_key(tab, demo, demo_logdir):
    key = open_checkpoint(demo_logdir / "baseline")["hidden/kernel"].key
    assert "hidden/kernel" not in key
    tab.open(demo, view="history", run="baseline", search=key)
    expect(tab.names).to_have_text(["hidden/kernel"])
