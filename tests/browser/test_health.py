import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.bundles import age, normal
from tests.support.events import log
from tests.support.tensorboard import serve


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("health")
    for run in ("healthy", "ruined"):
        (root / run).mkdir()
        for step, name in ((10, "c_10"), (20, "c_20"), (30, "c_30"), (40, "last")):
            w = normal(8, 8) + np.float32(step / 1000)
            w[0, 0] = np.nan if run == "ruined" and step > 20 else w[0, 0]
            np.savez(root / run / name, w=w, mask=np.float32([0, -np.inf]), step=step)
    log(root / "ruined", [("val_loss", step, 1 / step) for step in (10, 20, 30, 40)])
    age(root)
    return root


@pytest.fixture(scope="module")
def server(browser, logdir):
    with serve("--logdir", logdir) as running:
        yield running


def test_history_judges_the_run_as_one(tab, server):
    tab.open(server, run="ruined", variable="mask")
    expect(tab.role("button", re.compile("^ruined last.npz"))).to_contain_text("best")
    tab.open(server, view="history", run="ruined", variable="w")
    expect(tab.checkpoint("ruined", 20)).to_contain_text("best")
    findings = tab.role("list", "Findings")
    expect(findings).to_contain_text("First NaN at step 30")
    expect(findings).to_contain_text("Resume from c_20.npz.")
    expect(findings).not_to_contain_text("Nothing unusual")
    findings.get_by_text("Why not a later save?").click()
    expect(findings.get_by_text("last.npz, c_30.npz")).to_be_visible()
    expect(tab.text("4 checkpoints").first).to_be_visible()
    expect(tab.text("NaN or Inf from 30")).to_be_visible()
    assert tab.serious_violations() == []

    tab.open(server, run="ruined", checkpoint="c_10.npz")
    tab.restart()
    expect(tab.checkpoint("ruined", 30)).to_contain_text("NaN")


def test_a_mask_earns_no_badge_and_verify_reads_anew(tab, server, logdir):
    tab.open(server, run="healthy", checkpoint="c_30.npz", variable="mask")
    tab.settle()
    expect(tab.checkpoint("healthy", 30)).not_to_contain_text("NaN")
    tab.press("Verify healthy")
    expect(tab.role("dialog")).to_contain_text("4 of 4 checkpoints whole; 0 errors.")
    tab.page.keyboard.press("Escape")

    os.truncate(shutil.copy(logdir / "healthy/c_30.npz", logdir / "healthy/c_50.npz"), 99)
    tab.press("Verify healthy")
    expect(tab.role("dialog")).to_contain_text("4 of 5 checkpoints whole; 1 error.")
    expect(tab.role("dialog")).to_contain_text("Resume from last.npz.")
    tab.allow_refusals()
