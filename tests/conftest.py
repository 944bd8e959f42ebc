import os

import pytest
from hypothesis import settings

from tb_ckpt_plugin.scan.blocks import Sizes
from tb_ckpt_plugin.scan.scanning import Scanner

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
    """Three runs of a small convnet, trained for 120 steps and saved every 20."""
    from tests.support.digits import train_all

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


@pytest.fixture(
    params=[
        Sizes(),
        Sizes(block_bytes=1 << 14),
        Sizes(block_bytes=1 << 18, chunk_elements=1 << 13),
    ],
    ids=["one block", "many blocks", "many chunks"],
)
def any_scanner(request):
    """Results must not depend on where a tensor is cut."""
    return Scanner(sizes=request.param)
