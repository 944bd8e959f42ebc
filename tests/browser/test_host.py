"""The tab as a part of TensorBoard: its URL, theme, reload button and keyboard."""

import re

from playwright.sync_api import expect

from tests.browser.checkpoints import MATRIX, MOVED, data_file, save
from tests.support.tensorboard import serve


def test_the_url_restores_the_view_and_back_retraces_it(tab, known):
    tab.open(known, run="source")
    tab.checkpoint("kinds", 2).click()
    tab.choose("dense/matrix")
    tab.enter("Selection", "70:80")
    tab.press("Values")
    tab.values.nth(1).click()
    value = f"[70, 1] = {MOVED[70, 1]!s}"
    expect(tab.readout).to_have_text(value)
    tab.follow("History")
    expect(tab.role("list", "Findings")).to_be_visible()

    tab.page.go_back()
    expect(tab.readout).to_have_text(value)
    tab.page.reload()
    expect(tab.readout).to_have_text(value)
    expect(tab.role("textbox", "Selection")).to_have_value("70:80")
    tab.page.go_back()
    expect(tab.picture).to_be_visible()
    tab.page.go_forward()
    expect(tab.values.nth(1)).to_have_text(str(MOVED[70, 1]))


def test_a_visit_to_another_tab_keeps_the_view(tab, demo):
    tab.open(demo, view="compare")
    tab.choose("norm/gamma")
    for name in ("scalars", "checkpoints"):
        tab.page.get_by_role("tab", name=name).click()
        tab.page.wait_for_url(re.compile(f"#{name}"))
    expect(tab.title).to_have_text("norm/gamma")
    assert tab.settings["variable"] == "norm/gamma"


def test_axe_finds_nothing_serious_in_either_theme(tab, demo):
    def check_views():
        for view, sign in (("Compare", "max |Δ|"), ("History", "First NaN"), ("Inspect", "zeros")):
            tab.follow(view)
            expect(tab.text(sign).last).to_be_visible()
            tab.settle()
            assert tab.serious_violations() == []

    tab.open(demo, run="high_lr", checkpoint="ckpt-60", variable="hidden/kernel")
    check_views()
    tab.switch_to_dark()
    expect(tab.frame.locator("body")).to_have_css("background-color", "rgb(48, 48, 48)")
    tab.press("Values")
    check_views()


def test_the_keyboard_alone_reaches_a_value(tab, known):
    def tab_to(target):
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            tab.page.keyboard.press("Tab")
        raise AssertionError("Tab never arrived")

    def press(*keys):
        for key in keys:
            tab.page.keyboard.press(key)

    tab.open(known, view="history", run="kinds", checkpoint="model-3", search="matrix")
    expect(tab.title).to_have_text("dense/matrix")
    tab.role("button", "Skip the list of runs").press("Enter")
    tab_to(tab.role("treegrid"))
    press("ArrowRight", "ArrowRight", "Enter")
    expect(tab.figure("max |Δ|")).to_contain_text("[77, 12]")
    tab_to(tab.picture)
    press("ArrowDown", "ArrowDown", "ArrowRight")
    expect(tab.readout).to_contain_text(f"[1, 1] A = {MATRIX[1, 1]!s}")
    tab.role("treegrid").press("End")
    expect(tab.title).not_to_have_text("dense/matrix")


def test_a_run_that_is_being_trained(tab, tmp_path):
    logdir, run = tmp_path / "logs", tmp_path / "logs/run"
    logdir.mkdir()
    with serve("--logdir", logdir) as server:
        tab.open(server, mode="values")
        expect(tab.role("heading", "No checkpoints were found")).to_be_visible()
        expect(tab.role("listitem")).to_have_text(str(logdir))
        assert tab.serious_violations() == []

        save(run / "model-1", {"w": [1.0]})
        tab.press("Look again")
        expect(tab.values).to_have_text(["1.0"])
        tab.wait_for_setting("checkpoint")

        save(tmp_path / "model-2", {"w": [2.0]})
        whole = data_file(tmp_path / "model-2").read_bytes()
        (tmp_path / "model-2.index").rename(run / "model-2.index")
        data_file(run / "model-2").write_bytes(whole[:-1])
        tab.reload_data()
        expect(tab.checkpoint("run", 2)).to_contain_text("being written")
        data_file(run / "model-2").write_bytes(whole)
        expect(tab.checkpoint("run", 2)).not_to_contain_text("being written")
        expect(tab.values).to_have_text(["1.0"])

        save(run / "model-1", {"w": [7.0, 8.0]})
        tab.reload_data()
        expect(tab.values).to_have_text(["7.0", "8.0"])

        # Without a reload, new values must not appear beside the old statistics.
        save(run / "model-1", {"w": [3.0, 4.0, 5.0]})
        tab.enter("Selection", "1:")
        expect(tab.values).to_have_text(["4.0", "5.0"])
        expect(tab.figure("max")).to_have_text("5")

        # Nor may an export hold other values than the screen.
        save(run / "model-1", {"w": [6.0, 7.0, 8.0, 9.0]})
        with tab.page.expect_response(re.compile("/slice")) as export:
            tab.press("Export the selection as CSV")
        assert export.value.json()["error"]["code"] == "changed"
        expect(tab.values).to_have_text(["7.0", "8.0", "9.0"])

        for path in run.glob("model-1.*"):
            path.unlink()
        tab.reload_data()
        expect(tab.role("complementary", "Runs")).to_contain_text("model-1gone")
        expect(tab.role("alert")).to_contain_text("model-1")
        tab.press("run")
        tab.enter("Selection", "")
        expect(tab.values).to_have_text(["2.0"])
        tab.allow_refusals()


def test_one_click_tries_all_failed_requests_again(tab, known):
    failing = re.compile(r"/checkpoints/(summary|layout)\?")
    tab.page.route(failing, lambda route: route.abort())
    tab.open(known, run="kinds", checkpoint="model-1", variable="dense/matrix")
    expect(tab.text("TensorBoard does not answer")).to_have_count(2)
    tab.page.unroute(failing)
    tab.press("Try again")
    expect(tab.figure("max")).to_have_text(f"{MATRIX.max():.4g}")
    expect(tab.picture).to_be_visible()
    tab.complaints[:] = [text for text in tab.complaints if "ERR_FAILED" not in text]
