"""Remote logdirs, on an S3 server that these tests start on loopback."""

import json
import os
import pickle
import shutil
import struct
import subprocess
import sys
import threading
import time
import uuid
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import boto3
import fsspec
import numpy as np
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from safetensors.numpy import save_file
from werkzeug.serving import WSGIRequestHandler, make_server

from tb_ckpt_plugin import CheckpointError, check, compare, find_runs, open_checkpoint, summarize
from tb_ckpt_plugin.discovery.walk import walk
from tb_ckpt_plugin.formats.containers import archives
from tb_ckpt_plugin.storage import files, read_ahead
from tests.formats.support import jax_samples, rank_samples, samples
from tests.support.bundles import assert_same, normal, save
from tests.support.derived import save_qlora
from tests.support.tensorboard import serve

PYTORCH = Path(__file__).parents[1] / "fixtures/pytorch"


class Seen(NamedTuple):
    method: str
    path: str
    size: int


class Quiet(WSGIRequestHandler):
    def log(self, *arguments):
        pass


class Store:
    def __init__(self):
        self.seen, self._moto = [], DomainDispatcherApplication(create_backend_app)
        self.server = make_server("127.0.0.1", 0, self._count, threaded=True, request_handler=Quiet)
        self.endpoint = f"http://127.0.0.1:{self.server.server_port}"

    def _count(self, environ, start_response):
        body = b"".join(self._moto(environ, start_response))
        self.seen.append(Seen(environ["REQUEST_METHOD"], environ["PATH_INFO"], len(body)))
        return [body]

    def upload(self, folder, bucket):
        client = boto3.client("s3", endpoint_url=self.endpoint)
        client.create_bucket(Bucket=bucket)
        for path in filter(Path.is_file, folder.rglob("*")):
            client.put_object(
                Bucket=bucket, Key=f"logs/{path.relative_to(folder)}", Body=path.read_bytes()
            )
        self.seen.clear()
        return f"s3://{bucket}/logs"

    def data_reads(self):
        return [s.size for s in self.seen if s.method == "GET" and ".data-" in s.path]


@pytest.fixture(scope="module")
def store():
    store = Store()
    threading.Thread(target=store.server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": store.endpoint,
            "FSSPEC_S3": json.dumps({"endpoint_url": store.endpoint}),
        }.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": store.endpoint})
        yield store
    store.server.shutdown()


@pytest.fixture
def upload(store, tmp_path):
    bucket = f"test-{uuid.uuid4().hex}"
    return lambda: store.upload(tmp_path, bucket)


def test_a_window_is_one_request(store, upload, tmp_path):
    save(tmp_path / "run[1] 实验/c-5", {"w": normal(2000, 2000)})
    [(run, [checkpoint])] = find_runs(upload()).items()
    assert (run, checkpoint.step, store.data_reads()) == ("run[1] 实验", 5, [])
    assert_same(checkpoint["w"][900:964, 100:164], normal(2000, 2000)[900:964, 100:164].copy())
    [size] = store.data_reads()
    assert size < 1 << 20


@pytest.mark.parametrize("place", ["zstd", "zero-1", "ppo"])
def test_what_many_ranks_wrote_is_read(upload, tmp_path, place):
    rank_samples.copy(place, tmp_path / "run/step-1")
    [[checkpoint]] = find_runs(upload()).values()
    assert checkpoint.problem() is None
    largest = max(reversed(checkpoint.variables), key=lambda variable: variable.size)
    assert samples.description(largest[...]) == rank_samples.expected(place)[largest.key]
    for each in largest.tensor.checks():
        each.verify(lambda count: None)


def test_an_adapter_merges_into_a_quantised_base(upload, tmp_path):
    save_qlora(tmp_path)
    logdir = upload()
    merged = open_checkpoint(f"{logdir}/lora").merged(f"{logdir}/packed")
    assert compare(tmp_path / "merged", merged).rel_l2 < 1e-6


def test_small_tensors_share_requests(store, upload, tmp_path):
    for step in (1, 2):
        save(tmp_path / f"c-{step}", {f"w{i}": normal(30, seed=i * step) for i in range(300)})
    url = upload()
    rows = compare(open_checkpoint(f"{url}/c-1"), open_checkpoint(url)).rows
    assert len(store.data_reads()) <= 8
    assert len(store.seen) < 40
    local = compare(open_checkpoint(tmp_path / "c-1"), open_checkpoint(tmp_path / "c-2")).rows
    assert [row.rel_l2 for row in rows] == [row.rel_l2 for row in local]


def test_a_scan_fetches_each_byte_once(store, upload, tmp_path):
    save(tmp_path / "c-1", {"w": normal(3000, 2000)})
    assert summarize(open_checkpoint(upload())["w"]) == summarize(open_checkpoint(tmp_path)["w"])
    assert sum(store.data_reads()) == 24_000_000
    assert len(store.data_reads()) <= 4


def test_a_replaced_object_is_noticed(upload, tmp_path):
    save(tmp_path / "c-1", {"w": normal(10)})
    checkpoint = open_checkpoint(upload())
    save(tmp_path / "c-1", {"w": normal(10, seed=1)})
    url = upload()
    with pytest.raises(CheckpointError, match="was rewritten"):
        checkpoint["w"][:3]
    assert_same(open_checkpoint(url)["w"][:3], normal(10, seed=1)[:3])
    with pytest.raises(CheckpointError, match="no checkpoint or folder"):
        open_checkpoint(f"{url}/nothing")


def test_tensorboard_lists_once_and_reads_nothing_while_idle(
    store, upload, tmp_path, tmp_path_factory
):
    for step in (1, 2):
        save(tmp_path / f"run/c-{step}", {"w": normal(50, 50, seed=step)})
    with serve(
        "--logdir", tmp_path_factory.mktemp("empty"), "--checkpoints_dir", upload()
    ) as server:
        server.fetch("data/plugins_listing")
        assert [run["name"] for run in server.get("runs")["runs"]] == ["logs/run"]
        time.sleep(0.5)
        assert store.data_reads() == []
        server.get("variables", run="logs/run", checkpoint="c-2")
        store.seen.clear()
        values = server.array(run="logs/run", checkpoint="c-2", variable="w", select="3")
        assert_same(values, normal(50, 50, seed=2)[3])
        assert [seen.method for seen in store.seen] == ["GET", "HEAD"]


def test_a_remote_logdir_given_to_tensorboard_itself(upload, tmp_path):
    save(tmp_path / "run/c-1", {"w": normal(5)})
    with serve("--logdir", upload()) as server:
        assert_same(server.array(run="run", checkpoint="c-1", variable="w"), normal(5))


def test_any_fsspec_url(tmp_path):
    save_file({"w": normal(4, 3)}, tmp_path / "model.safetensors")
    folder = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put_file(
        str(tmp_path / "model.safetensors"), f"{folder}/run/model.safetensors"
    )
    np.testing.assert_array_equal(find_runs(folder)["run"][0]["w"][1], normal(4, 3)[1])


@pytest.mark.parametrize(("scheme", "package"), [("s3", "s3fs"), ("gs", "gcsfs")])
def test_a_missing_backend_is_named(scheme, package):
    # With the backend hidden, the URL cannot lead anywhere.
    script = (
        f"import sys; sys.modules[{package!r}] = None\n"
        + "from tb_ckpt_plugin.cli.main import run; run()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "runs", f"{scheme}://no.invalid/x"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (
        2,
        f"tb-ckpt: reading {scheme}:// needs another package: pip install {package}\n",
    )


@pytest.mark.parametrize("name", [*jax_samples.PLACES, "gguf-sharded"])
def test_the_formats_of_large_runs_read_the_same(upload, tmp_path, name):
    sample = samples.WRITERS[name](tmp_path)
    [[checkpoint]] = find_runs(upload()).values()
    assert checkpoint.problem() is None
    assert samples.contents(checkpoint) == sample.expected
    assert len(checkpoint.source.files) == len(samples.files_below(tmp_path))


def test_listing_an_orbax_save_fetches_only_its_index(store, upload, tmp_path):
    jax_samples.copy("run/20", tmp_path)
    assert len(open_checkpoint(f"{upload()}/20").variables) == len(jax_samples.EXPECTED["run/20"])
    fetched = [seen.path for seen in store.seen if seen.method == "GET" and "/20/" in seen.path]
    assert not any("ocdbt.process_0" in path for path in fetched)
    assert len(store.seen) < 40


def state_dict(count):
    """The pickle of so many tensors of 1,000 floats."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV%d\nVcpu\nI1000\ntQ"
    entry = b"Vw%d\nctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"K\0(I1000\nt(K\1t\x89}tR"
    return b"\x80\x02}(" + b"".join(entry % (n, n) for n in range(count)) + b"u."


def write_like_torch(path, count):
    """Each tensor is aligned to 64 bytes, and followed by a descriptor."""
    pickled = state_dict(count)
    values = {f"data/{n}": np.full(1000, n, "<f4").tobytes() for n in range(count)}
    with open(path, "wb") as file:
        unseekable = SimpleNamespace(write=file.write, flush=file.flush)
        with zipfile.ZipFile(unseekable, "w") as archive:
            for name, data in {"data.pkl": pickled, "byteorder": b"little", **values}.items():
                member = zipfile.ZipInfo(f"m/{name}")
                padding = -(file.tell() + 34 + len(member.filename)) % 64
                member.extra = b"FB" + struct.pack("<H", padding) + b"Z" * padding
                archive.writestr(member, data)
                member.extra = b""
    return archive


def write_like_old_torch(path, count):
    """The format before PyTorch 1.6: five pickles, and then each storage after its count."""
    start = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    before, keys = b"".join(pickle.dumps(part, 2) for part in start), [*map(str, range(count))]
    values = (struct.pack("<q", 1000) + np.full(1000, n, "<f4").tobytes() for n in range(count))
    path.write_bytes(before + state_dict(count) + pickle.dumps(keys, 2) + b"".join(values))


@pytest.mark.parametrize("write", [write_like_torch, write_like_old_torch])
def test_a_pytorch_file_of_900_tensors_lists_in_five_requests(store, upload, tmp_path, write):
    write(tmp_path / "m.pt", 900)
    checkpoint = open_checkpoint(f"{upload()}/m.pt")
    assert (len(checkpoint.variables), checkpoint.problem()) == (900, None)
    assert len(store.seen) <= 5
    assert checkpoint["w777"][...].tolist() == [777] * 1000


def test_check_reads_the_counts_that_listing_an_old_pytorch_file_skips(upload, tmp_path):
    write_like_old_torch(tmp_path / "m.pt", 3)
    assert check(upload()).checkpoints[0].problem is None
    with open(tmp_path / "m.pt", "r+b") as file:
        file.seek(-4008, os.SEEK_END)
        file.write(b"X")
    write_like_old_torch(tmp_path / "sound.pt", 3)
    [damaged] = [checked for checked in check(upload()).checkpoints if not checked.whole]
    assert "not of the size that the pickle gives" in damaged.problem.message


def test_a_walk_reads_no_index_of_a_whole_set_of_shards(store, upload, tmp_path):
    shards = {name: f"model-0000{n}-of-00002.safetensors" for n, name in enumerate("ab", 1)}
    for name, shard in shards.items():
        save_file({name: normal(3)}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    [[source]] = [visit.sources for visit in walk(upload())]
    assert (len(source.files), len(store.seen)) == (3, 1)


def test_check_reads_the_member_headers_that_a_listing_skips(upload, tmp_path):
    archive = write_like_torch(tmp_path / "m.pt", 3)
    assert check(upload()).outcome == "passed"
    with open(tmp_path / "m.pt", "r+b") as file:
        file.seek(archive.getinfo("m/data/1").header_offset)
        file.write(b"XX")
    write_like_torch(tmp_path / "sound.pt", 3)
    answer = check(upload())
    [damaged] = [checked for checked in answer.checkpoints if not checked.whole]
    assert answer.outcome != "passed"
    assert "(m/data/1) does not match its entry" in damaged.problem.message


@pytest.mark.parametrize("name", ["adam.pt", "layouts.pt", "module.pt", "no-checksums.pt"])
def test_the_layout_of_a_real_file_gives_what_its_headers_do(name, monkeypatch):
    file = files.look_up(str(PYTORCH / name))
    expected = archives.members(file, "")
    monkeypatch.delattr(read_ahead, "fetch")
    assert archives.members(file, "", by_layout=True) == expected


def test_a_trainer_folder_takes_few_requests_a_file(store, upload, tmp_path):
    shutil.copytree(PYTORCH / "trainer/checkpoint-5", tmp_path / "checkpoint-5")
    checkpoint = open_checkpoint(f"{upload()}/checkpoint-5")
    assert checkpoint.step == 5
    assert {"weight", "optimizer"} <= {variable.role for variable in checkpoint}
    assert len(store.seen) <= 5 * 3  # The model, the optimizer and the trainer's state are read.


def test_a_walk_takes_a_request_a_page_and_jumps_over_what_is_ignored(
    store, upload, tmp_path, monkeypatch
):
    names = [f"{run}/checkpoint-{step}/model.safetensors" for run in "az" for step in range(10)]
    for name in (*names, *(f"data/{number}/x.jpg" for number in range(60))):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    url = upload()
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "15")
    for ignore, pages in (((), 6), (("data",), 2)):
        store.seen.clear()
        found = [source.path for visit in walk(url, ignore=ignore) for source in visit.sources]
        assert (found, len(store.seen)) == ([f"{url}/{name}" for name in names], pages)
