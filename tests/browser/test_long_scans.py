"""The choice before a long scan, on a model that would take many minutes to read."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import sparse
from tests.support.tensorboard import serve

GB = 10**9
SHAPES = {
    **sparse.layers(4, (256, 256)),
    **{f"wide.{number}": (10_000, 25_000) for number in range(300)},
    "z.last": (256, 256),
}
PAIR = [["big", "model-2.safetensors"], ["big", "model-3.safetensors"]]
COUNT_READS = """
from tb_ckpt_plugin.storage import ranges
log = open({path!r}, "ab", buffering=0)
watch = ranges.observing(lambda file, size: log.write(b"%d\\n" % size))
watch.__enter__()
"""


@pytest.fixture(scope="module")
def huge(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("huge")
    for run in ("big", "big_too"):
        sparse.write_run(folder / "logs" / run, SHAPES, [1, 2, 3])
    experts = {f"layers.{i // 500}.experts.{i % 500}.weight": (2000, 2000) for i in range(12_000)}
    sparse.write_run(folder / "logs/experts", experts, [1, 2])
    sparse.write_run(folder / "logs/one_tensor", {"w": (400_000, 250_000)}, [1])
    prelude = COUNT_READS.format(path=str(folder / "reads"))
    flags = "--logdir", folder / "logs", "--checkpoints_ask_above", 0.05
    with serve(*flags, prelude=prelude) as server:
        server.bytes_read = lambda: sum(map(int, (folder / "reads").read_bytes().split()))
        yield server
        assert "Traceback" not in server.log


def wait_until_reading(tab, server, is_reading):
    """Gives up sooner than the server drops a job that nobody polls."""
    for _ in range(100 if is_reading else 8):
        before = server.bytes_read()
        tab.page.wait_for_timeout(700)
        if (server.bytes_read() > before) == is_reading:
            return
    pytest.fail(f"the server is {'not' if is_reading else 'still'} reading")


def bar(tab, subject):
    return tab.role("region", f"Scan: {subject}")


def test_compare_asks_samples_pauses_and_stops(tab, huge):
    wait_until_reading(tab, huge, False)
    before = huge.bytes_read()
    tab.open(huge, view="compare", compare=PAIR)
    scan = bar(tab, "Comparing every value")
    expect(scan).to_contain_text("means reading 600 GB, which takes about")
    expect(tab.row("layers.1.weight")).to_contain_text("not read yet")
    tab.press("Quick look")
    expect(tab.text("Quick look: 305 of 305 variables sampled")).to_be_visible()
    expect(tab.row("layers.0.weight")).to_contain_text("sampled≈ 50 %")
    expect(tab.role("main")).not_to_contain_text("identical", ignore_case=True)
    assert huge.bytes_read() - before < GB / 10
    assert tab.serious_violations() == []

    # In the order of the file, this one would be read after all the rest.
    tab.enter("Search variables", "z.last")
    expect(tab.names).to_have_count(1)
    tab.press("Read all")
    expect(tab.row("z.last")).to_contain_text("identical")
    expect(scan).to_contain_text(re.compile(r"Reading: \d+ %, about .* left"))

    tab.page.evaluate("location.hash = location.hash.replace('#checkpoints', '#timeseries')")
    wait_until_reading(tab, huge, False)
    tab.page.evaluate("location.hash = location.hash.replace('#timeseries', '#checkpoints')")
    wait_until_reading(tab, huge, True)

    tab.press("Stop")
    expect(scan).to_contain_text("Stopped at")
    wait_until_reading(tab, huge, False)
    tab.restart()
    tab.press("Quick look")
    expect(tab.row("z.last")).to_contain_text("identical")


def test_history_lists_at_once_and_can_be_sampled_or_narrowed(tab, huge):
    wait_until_reading(tab, huge, False)
    before = huge.bytes_read()
    tab.open(huge, view="history", run="big_too")
    expect(bar(tab, "The whole history")).to_contain_text("900 GB")
    tab.choose("wide.1")
    expect(bar(tab, "Its history")).to_contain_text("6 GB")
    expect(bar(tab, "Adding the other runs")).to_contain_text("GB")
    tab.press("Quick look")
    expect(tab.role("list", "Findings")).to_contain_text("Quick look: these are samples")
    expect(tab.row("layers.0.weight")).to_contain_text("≈ 100 %")
    expect(tab.role("main")).not_to_contain_text(re.compile("unchanged|Nothing unusual|Resume"))

    tab.press("Narrow…")
    tab.frame.get_by_label("From step").fill("2")
    tab.enter("Only variables", "layers")
    expect(tab.row("layers.1.weight")).to_contain_text("unchanged")
    expect(tab.names).to_have_count(4)
    expect(tab.text("Narrowed to variables that match “layers”, steps from 2.")).to_be_visible()
    expect(tab.role("list", "Findings")).to_contain_text("Only part of the run was read")
    expect(tab.role("list", "Findings")).not_to_contain_text("✓")
    assert huge.bytes_read() - before < GB / 5


def test_verify_asks_first(tab, huge):
    tab.open(huge, run="big_too", run_filter="big_too")
    tab.role("button", re.compile("^Verify")).first.click()
    expect(bar(tab, "Verifying")).to_contain_text("900 GB")
    tab.press("Narrow…")
    tab.enter("From step", "3")
    expect(bar(tab, "Verifying")).to_contain_text("300 GB")


def test_no_response_is_large_and_none_is_sent_twice(tab, huge):
    responses = []
    tab.page.on("response", lambda response: responses.append(response))
    pair = [["experts", f"model-{step}.safetensors"] for step in (1, 2)]
    tab.open(huge, view="compare", compare=pair)
    expect(bar(tab, "Comparing every value")).to_contain_text("384 GB")
    expect(tab.role("button", "All 12,000")).to_be_visible()
    own = [each for each in responses if re.search(r"checkpoints/(compare|part)\?", each.url)]
    sizes = [len(each.body()) for each in own]
    assert max(sizes) < 10**6 < sum(sizes) / 4
    parts = [each.url for each in own if "/part?" in each.url]
    assert len(parts) == len(set(parts))


def test_the_scans_of_one_huge_tensor_stop_together(tab, huge):
    tab.open(huge, run="one_tensor", variable="w")
    scan = bar(tab, "This variable")
    expect(scan).to_contain_text(re.compile(r"Reading: \d+ %, about .* left"), timeout=20_000)
    tab.press("Stop")
    expect(scan).to_contain_text("Stopped at")
    wait_until_reading(tab, huge, False)
    expect(tab.role("main")).to_contain_text("sampled")
