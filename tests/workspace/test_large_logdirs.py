"""What a large logdir costs, in requests to a bucket and in calls to a slow disk."""

import json
import os
import threading
import time
from collections import Counter

import numpy as np
import pytest
from safetensors.numpy import save

from tb_ckpt_plugin import check, limits
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.discovery import census
from tb_ckpt_plugin.discovery.ignoring import Ignored
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.questions.runs import browse, list_runs
from tb_ckpt_plugin.storage.overlap import overlapped
from tb_ckpt_plugin.workspace import search
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.jobs import Job
from tests.support.buckets import Bucket


def weights(step=None, size=2):
    return save({"w": np.ones(size)}, step and {"step": str(step)})


def catalog_of(path, *ignore):
    return Catalog([SearchRoot(str(path), ignore=ignore)], DiskCache())


def browsed(catalog, *shown, job=None):
    job = job or Job(patience=600)
    job.report = lambda share: None
    return {run.name: run for run in browse(catalog, shown, job).runs}


def steps(run):
    return [checkpoint.step for checkpoint in run.checkpoints]


@pytest.fixture
def bucket(monkeypatch):
    """Runs whose names count saves, and whose files store steps."""
    bucket = Bucket.serve("gs", monkeypatch)
    for number in range(1, 51):
        data = weights(100 * number)
        for run in range(40):
            bucket.objects[f"{bucket.top}/r{run}/checkpoint-{number}/model.safetensors"] = data
    return bucket


def test_a_bucket_is_listed_flat_and_only_the_runs_on_show_are_read(bucket):
    catalog = catalog_of(bucket.url)
    runs = browsed(catalog)
    assert bucket.requests == {"list": 3}
    assert (len(runs), runs["r7"].unread, steps(runs["r7"])[:2]) == (40, True, [1, 2])
    runs = browsed(catalog, "r7")
    assert bucket.requests == {"list": 6, "get": 50, "head": 50}
    assert (runs["r7"].unread, steps(runs["r7"])[:2]) == (False, [100, 200])
    assert not browsed(catalog, "r8")["r7"].unread


def test_the_public_listing_has_every_stored_step(bucket, monkeypatch):
    monkeypatch.setattr(search, "FEW_CHECKPOINTS", 0)
    assert [steps(run)[-1] for run in list_runs(catalog_of(f"{bucket.url}/r1")).runs] == [5000]


def test_one_file_tells_the_format_of_a_remote_series(monkeypatch):
    bucket = Bucket.serve("gs", monkeypatch)
    for step in range(50):
        bucket.objects[f"{bucket.top}/e-{step}.ckpt"] = b"PK\x03\x04" + bytes(26) + b"a/data.pkl"
    catalog = catalog_of(bucket.url)
    catalog.scan()
    assert (len(catalog.members(".")), bucket.requests["get"]) == (50, 1)


def test_headers_are_kept_through_an_interruption(bucket):
    def report(share):
        if bucket.requests["get"] >= 20:
            raise KeyboardInterrupt

    catalog = catalog_of(f"{bucket.url}/r0")
    catalog.scan()
    with pytest.raises(KeyboardInterrupt):
        list(catalog.runs(report))
    list_runs(catalog_of(f"{bucket.url}/r0"))
    assert bucket.requests["get"] < 70


def test_a_refused_prefix_is_reported_and_an_ignored_one_is_never_listed(monkeypatch):
    bucket = Bucket.serve("gs", monkeypatch)
    for name in ("a/checkpoint-1", "a/checkpoint-2", "secret"):
        bucket.objects[f"{bucket.top}/{name}/model.safetensors"] = weights()
    bucket.refused |= {"secret", "a/checkpoint-2"}
    listing = list_runs(catalog_of(bucket.url))
    assert listing.warnings == [f"{bucket.url}/secret: Access Denied"]
    assert "Access Denied" in listing.runs[0].checkpoints[1].problem.message
    assert check(bucket.url).outcome != "passed"
    bucket.refused.clear()
    bucket.objects |= {f"{bucket.top}/a/data/{n}.jpg": b"" for n in range(20_000)}
    for glob in ("data", "/a/data"):
        bucket.requests.clear()
        catalog_of(bucket.url, glob).scan()
        assert bucket.requests["list"] <= 5


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("data", ["data", "a/data", "a/b/data"]),
        ("data/", ["data", "a/data", "a/b/data"]),
        ("/data", ["data"]),
        ("./data", ["data"]),
        ("*/dat?", ["a/data"]),
        ("a/**/data", ["a/data", "a/b/data"]),
        ("/logs/a/data/", ["a/data"]),
        ("logs/a/data", ["a/data"]),
    ],
)
def test_globs(glob, matched, monkeypatch):
    monkeypatch.chdir("/")
    paths, ignored = ["a", "data", "a/data", "a/b/data", "database"], Ignored("/logs", [glob])
    assert [path for path in paths if ignored.matches(tuple(path.split("/")))] == matched


def test_a_slow_or_short_walk_names_the_folder_and_ignore_keeps_out(tmp_path, monkeypatch, capsys):
    (tmp_path / "c-1.safetensors").write_bytes(weights())
    for number in range(30):
        (tmp_path / f"images/{number}").mkdir(parents=True)
    monkeypatch.setattr(census, "_LEAST_ENTRIES", 30)
    monkeypatch.setattr(census, "SLOW_SECONDS", 0)
    [warning] = list_runs(catalog_of(tmp_path)).warnings
    assert f"is slow. {tmp_path}/images holds 30 of the 32" in warning
    assert check(tmp_path).outcome == "passed"
    monkeypatch.setattr(limits, "SCAN_FOLDERS", 10)
    assert f"10 folders. {tmp_path}/images holds" in list_runs(catalog_of(tmp_path)).warnings[0]
    assert main(["check", str(tmp_path)]) == 2
    for command in ("check", "history", "runs"):
        capsys.readouterr()
        assert main([command, str(tmp_path), "--json", "--ignore", "im*"]) == 0
    assert json.loads(capsys.readouterr().out)["warnings"] == []


def test_calls_overlap_only_once_they_prove_slow():
    meeting = threading.Barrier(8, timeout=60)

    def slow(number):
        time.sleep(0.002) if number < 3 else meeting.wait()
        return number

    assert list(overlapped(slow, range(19), 8)) == list(range(19))
    assert list(overlapped(lambda n: time.sleep(0.001 * (n < 3)) or n, range(999), 2)) == [
        *range(999)
    ]
    assert set(overlapped(lambda n: threading.get_ident(), range(50), 8)) == {threading.get_ident()}


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Six runs of ten saves that were written long ago, which here counts as a large logdir."""
    monkeypatch.setattr(search, "FEW_CHECKPOINTS", 10)
    for run, step in np.ndindex(6, 10):
        (folder := tmp_path / f"r{run}/checkpoint-{step}").mkdir(parents=True)
        (folder / "model.safetensors").write_bytes(weights())
        (folder / "config.json").write_text("{}")
        for path in (*folder.iterdir(), folder):
            os.utime(path, (1000 + step, 1000 + step))
    return tmp_path


def slow_down(monkeypatch, logdir):
    calls = Counter()

    def slowed(call):
        def wrapper(path, *arguments, **options):
            if str(path).startswith(f"{logdir}/r"):
                calls[threading.get_ident()] += 1
                time.sleep(0.001)
            return call(path, *arguments, **options)

        return wrapper

    for name in ("stat", "scandir"):
        monkeypatch.setattr(os, name, slowed(getattr(os, name)))
    return calls


def test_an_unchanged_reload_takes_one_call_for_each_older_save(disk, monkeypatch):
    catalog = catalog_of(disk)
    first = browsed(catalog)
    calls = slow_down(monkeypatch, disk)
    assert browsed(catalog) == first
    assert calls.total() == 6 * (2 + 9 + 4)
    assert len(calls) > 2


def test_a_reload_still_notices_what_changed(disk):
    def size(runs, run):
        return runs[run].checkpoints[3].bytes

    catalog = catalog_of(disk)
    before = size(browsed(catalog), "r0")
    for run in range(3):
        (disk / f"r{run}/checkpoint-3/model.safetensors").write_bytes(weights(size=3))
    (disk / "r3/checkpoint-3/config.json").unlink()
    (disk / "r4/checkpoint-9/model.safetensors").write_bytes(b"")
    assert catalog.checkpoint("r1", "checkpoint-3")["w"].shape == (3,)
    runs = browsed(catalog, "r0")
    assert [size(runs, run) - before for run in ("r0", "r1", "r3")] == [8, 8, -2]
    assert runs["r4"].checkpoints[-1].problem
    assert list_runs(catalog).runs[2].checkpoints[3].bytes == before + 8


def test_a_reload_notices_event_files_beside_saves_that_have_not_changed(disk):
    catalog = catalog_of(disk)
    browsed(catalog, "r0")
    (disk / "r1/events.out.tfevents.1.host").touch()
    browsed(catalog, "r0")
    assert catalog.logdir.sources_of("r1").names == ["r1"]


def test_whole_runs_appear_while_the_first_scan_goes_on(disk, monkeypatch):
    monkeypatch.setattr(search, "_PREVIEW_SECONDS", 1e-4)
    has_shown, scandir, previews = threading.Event(), os.scandir, []

    def held_back(path):
        if path == f"{disk}/r5/checkpoint-9":
            assert has_shown.wait(60)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", held_back)
    monkeypatch.setattr(search, "time", _Doubling())
    job = Job(patience=600)
    job.preview = lambda listing: (previews.append(listing), has_shown.set())
    assert len(browsed(catalog_of(disk), job=job)) == 6
    assert 0 < len(previews[0].runs) < 6
    assert all(len(run.checkpoints) == 10 for run in previews[0].runs)


class _Doubling:
    """A clock by which every preview is due."""

    perf_counter, now = staticmethod(time.perf_counter), 1.0

    def time(self):
        self.now *= 3
        return self.now
