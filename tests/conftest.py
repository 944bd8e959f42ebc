import os

import pytest
from hypothesis import settings

from tb_ckpt_plugin.scan import blocks, chunks

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TB_CKPT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def demo_logdir(tmp_path_factory):
    """The demo's three runs, trained for 120 steps and saved every 20."""
    from demo.train import train_all

    logdir = tmp_path_factory.mktemp("demo")
    train_all(logdir, steps=120)
    return logdir


@pytest.fixture
def local_reads():
    """A list that gains the size of every read from a file."""
    from tb_ckpt_plugin.storage import ranges

    sizes = []
    with ranges.observing(lambda file, size: sizes.append(size)):
        yield sizes


@pytest.fixture(params=["one block", "many blocks", "streamed blocks"])
def any_block_size(request, monkeypatch):
    """Results must not depend on where a tensor is cut."""
    if request.param == "many blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 14)
    elif request.param == "streamed blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 18)
        monkeypatch.setattr(chunks, "CHUNK", 1 << 13)
