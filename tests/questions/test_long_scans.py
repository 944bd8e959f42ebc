"""Estimates, quick looks and stopped scans, by the bytes that they read."""

import json
import struct

import numpy as np
import pytest
from msgspec.structs import replace

from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import TooLarge
from tb_ckpt_plugin.questions import check, compare, history, long_runs
from tb_ckpt_plugin.questions.common import Filter, Steps, unwatched
from tb_ckpt_plugin.questions.examining import ReadPlan
from tb_ckpt_plugin.questions.trace import trace as trace_of
from tb_ckpt_plugin.scan import budget, planning
from tb_ckpt_plugin.scan.budget import Budget
from tb_ckpt_plugin.workspace import rates
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.jobs import Held
from tb_ckpt_plugin.workspace.paths import run_around
from tests.support import sparse

LAYERS, SHAPE = 6, (1024, 1024)
TENSOR = 4 * 1024 * 1024
SAVE = LAYERS * TENSOR


@pytest.fixture
def saves(tmp_path, monkeypatch):
    monkeypatch.setenv("TB_CKPT_CACHE_DIR", str(tmp_path / "cache"))
    return sparse.write_run(tmp_path / "run", sparse.layers(LAYERS, SHAPE), [1, 2, 3, 4])


def about(nbytes):
    return pytest.approx(nbytes, rel=0.02, abs=100_000)


def watched(ask, *, goes_on, on_screen=(), stop_at=None):
    """Asks as the tab does for a long scan. Gives the estimate and every published snapshot."""
    estimates, snapshots = [], []

    def on_long_scan(estimate, look):
        estimates.append(estimate)
        look()
        if not goes_on:
            raise Held(estimate)

    def report(share):
        if stop_at and share > stop_at:
            raise Held(estimates[0])

    scanner = Engine().scanner(report, Budget(0, on_long_scan, lambda: on_screen))
    try:
        snapshots.append(ask(scanner, lambda build: snapshots.append(build())))
    except Held:
        assert stop_at or not goes_on
    return estimates[0].bytes, snapshots


def comparing(saves):
    a, b = map(open_checkpoint, saves[:2])
    return lambda scanner, publish: compare.compare(
        a, b, compare.CompareRequest(), scanner, publish
    )


def following(saves, **options):
    run, request = run_around(saves[0].parent, DiskCache())[0], history.HistoryRequest(**options)

    def ask(scanner, publish):
        def described(report):
            return history.describe(report, request, run, None)

        report = history.read(
            run, request, scanner, None, lambda build: publish(lambda: described(build()))
        )
        return described(report)

    return ask


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["diff", "{0}", "{1}"], 2 * SAVE),
        (["diff", "{0}", "{1}", "--include", r"s\.3"], 2 * TENSOR),
        (["history", "{run}"], 4 * SAVE),
        (["history", "{run}", "--steps", "2:3", "--include", r"s\.3"], 2 * TENSOR),
        (["check", "{run}"], 4 * SAVE),
    ],
)
def test_an_estimate_reads_nothing_and_is_what_the_scan_reads(
    saves, words, expected, capsys, local_reads
):
    words = [word.format(*saves, run=saves[0].parent) for word in words]

    def estimate():
        assert main([*words, "--estimate", "--json"]) == 0
        return json.loads(capsys.readouterr().out)["bytes"]

    assert estimate() == expected
    assert sum(local_reads) == about(0)
    main(words)
    assert capsys.readouterr().err == ""
    assert sum(local_reads) == about(expected)
    assert estimate() == 0


def test_an_estimate_counts_the_spectra_of_what_may_have_changed(saves, capsys):
    def estimate(*words):
        assert main(["diff", *map(str, saves[:2]), *words, "--estimate", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    plain, with_spectra = estimate(), estimate("--spectra")
    assert with_spectra["bytes"] == 2 * plain["bytes"]
    assert with_spectra["seconds"] > 2 * plain["seconds"]
    main(["diff", *map(str, saves[:2])])
    capsys.readouterr()
    assert estimate("--spectra")["bytes"] == 2 * TENSOR


def test_large_saves_are_not_opened_for_an_estimate_until_a_scan_has_begun(
    tmp_path, local_reads, monkeypatch
):
    monkeypatch.setattr(planning, "_BATCH_ELEMENTS", 1)
    large = sparse.write_run(tmp_path / "run", sparse.layers(256, SHAPE), [1, 2])
    run = run_around(tmp_path / "run", DiskCache())[0]

    def estimate():
        heard = []
        budget = Budget(0, lambda found, _: heard.append(found.bytes))
        long_runs.announce([(run, ReadPlan())], Engine().scanner(budget=budget))
        return heard[0]

    local_reads.clear()
    assert (estimate(), sum(local_reads)) == (sum(path.stat().st_size for path in large), 0)
    watched(following(large), goes_on=True, stop_at=0.01)
    assert 480 * TENSOR < estimate() < 511 * TENSOR


def test_a_command_announces_a_long_scan_and_goes_on(saves, capsys, monkeypatch):
    monkeypatch.setattr(budget, "usual_rate", lambda path: SAVE / 60)
    assert main(["diff", *map(str, saves[:2]), "--json"]) == 1
    out, err = capsys.readouterr()
    assert err == "50.3 MB to read, in about 2 minutes.\n"
    assert json.loads(out)["verdict"]


def test_the_next_estimate_goes_by_the_rate_that_was_measured(saves, monkeypatch):
    monkeypatch.setattr(rates, "_TIMED_SECONDS", 1e-9)
    monkeypatch.setattr(budget, "usual_rate", lambda path: 1.0)
    assert Engine().scanner().budget.rate(str(saves[0])) == 1
    comparing(saves)(Engine().scanner(), unwatched)
    assert Engine().scanner().budget.rate(str(saves[0])) > 1
    assert Engine().scanner().budget.rate("gs://bucket/run") == 1


def test_a_quick_comparison_reads_little_and_calls_nothing_identical(saves, local_reads):
    _, snapshots = watched(comparing(saves), goes_on=False)
    table = compare.table(snapshots[-1])
    assert sum(local_reads) < SAVE / 20
    assert table.verdict is None
    assert table.quick_look.startswith("Quick look: 6 of 6 variables sampled. At least 1 changed")
    assert [(row.status, row.sample.changed) for row in table.rows] == [(None, 1)] + [(None, 0)] * 5


def test_rows_on_screen_turn_exact_first_and_a_stopped_scan_is_not_repeated(
    saves, local_reads, monkeypatch
):
    monkeypatch.setattr(planning, "_BATCH_ELEMENTS", 1)
    watched(comparing(saves), goes_on=True, on_screen=["layers.4.weight"], stop_at=0.3)
    left, snapshots = watched(comparing(saves), goes_on=False)
    assert [row.status for row in snapshots[-1].rows] == [None] * 4 + ["identical", None]
    assert left == 2 * (SAVE - TENSOR)
    local_reads.clear()
    result = comparing(saves)(Engine().scanner(), unwatched)
    assert sum(local_reads) == about(left)
    assert [row.status for row in result.rows] == ["changed"] + ["identical"] * 5


def test_a_quick_history_lists_first_shows_nan_and_vouches_for_nothing(saves, local_reads):
    with saves[2].open("r+b") as file:
        file.seek(-TENSOR, 2)
        file.write(struct.pack("<f", np.nan))
    _, [listed, *_, quick] = watched(following(saves), goes_on=False)
    assert listed.variables == list(sparse.layers(LAYERS, SHAPE))
    assert all(column.values is None for column in listed.columns)
    assert sum(local_reads) < 4 * SAVE / 20
    assert all(column.sampled == [True] * LAYERS for column in quick.columns)
    assert quick.columns[1].values[:2] == [pytest.approx(1), 0]
    assert quick.columns[2].marks == {5: "nan"}
    for answer in (listed, quick):
        assert (answer.outcome, answer.resume.resume_from, answer.findings) == ("unknown", None, [])
        assert answer.coverage.read == 0


def test_a_history_turns_exact_by_rows_and_goes_on_where_it_stopped(
    saves, local_reads, monkeypatch
):
    monkeypatch.setattr(planning, "_BATCH_ELEMENTS", 1)
    _, snapshots = watched(
        following(saves), goes_on=True, on_screen=["layers.4.weight"], stop_at=0.3
    )
    assert snapshots[-1].columns[1].sampled == [True] * 4 + [False, True]
    local_reads.clear()
    left, snapshots = watched(following(saves), goes_on=True)
    assert left == 4 * (SAVE - TENSOR)
    assert sum(local_reads) < 1.5 * left  # Every snapshot here takes its samples again.
    assert not any(column.sampled for column in snapshots[-1].columns)
    assert (snapshots[-1].outcome, snapshots[-1].coverage.read) == ("passed", 4)


@pytest.mark.parametrize("within", ["LAYERS .3.", r"/s\.3/"])
def test_a_search_and_every_other_save_narrow_what_is_read(saves, within, local_reads):
    answer = following(saves, within=within, every=2)(Engine().scanner(), unwatched)
    assert answer.variables == ["layers.3.weight"]
    assert [column.step for column in answer.columns] == [2, 4]
    assert answer.resume.resume_from is None
    assert sum(local_reads) == about(2 * TENSOR)


def test_a_key_in_full_narrows_too(saves):
    variable = replace(open_checkpoint(saves[0]).variables[0], key="vars/0/VALUE")
    typed = ["vars/0/value", "key vars/0/VALUE", "VALUE"]
    assert [Filter(within=text).keeps(variable) for text in typed] == [True, True, False]


def test_a_search_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tb_ckpt_plugin.limits.REGEX_SECONDS", 0.05)
    [path] = sparse.write_run(tmp_path, {"a" * 60 + "!": (1,)}, [1])
    with pytest.raises(TooLarge, match="simplify"):
        Filter(within="/(a|aa)+$/").keeps(*open_checkpoint(path))


def test_verifying_some_saves_is_no_pass(saves, local_reads):
    run = run_around(saves[0].parent, DiskCache())[0]
    answer = check.check_steps(run, Steps(first=4), Engine().scanner(), unwatched)
    whole = "1 of 1 chosen checkpoint whole (1 with no checksums to verify); 3 not read"
    assert answer.verdict.startswith(whole)
    assert (answer.outcome, answer.runs[0].resume_from) == ("unknown", None)
    assert sum(local_reads) == about(SAVE)


def test_the_history_of_one_variable_reads_only_that(saves, local_reads):
    series = list(map(open_checkpoint, saves))
    trace = trace_of(series[0], "layers.2.weight", series, Engine().scanner(), histograms=False)
    assert len(trace.points) == 4
    assert sum(local_reads) == about(4 * TENSOR)


@pytest.mark.parametrize(("count", "shape"), [(3, SHAPE), (2500, (64, 64))], ids=["large", "small"])
def test_a_new_save_costs_itself_and_its_neighbour(saves, tmp_path, local_reads, count, shape):
    shapes, size = sparse.layers(count, shape), 4 * count * shape[0] * shape[1]
    run = sparse.write_run(tmp_path / "other", shapes, [1, 2, 3])
    assert watched(following(run), goes_on=False)[0] == 3 * size
    following(run)(Engine().scanner(), unwatched)
    sparse.write_run(tmp_path / "other", shapes, [4])
    ask = following(run)
    local_reads.clear()
    ask(Engine().scanner(), unwatched)
    assert 2 * size <= sum(local_reads) < 2.1 * size
