import shutil
import sys

import pytest

from tests.installs.job import copy_sources, run


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """A folder with the sdist, and the wheel that was built from it."""
    source = copy_sources(tmp_path_factory.mktemp("source"))
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", source, "--outdir", folder)
    shutil.rmtree(source)
    return folder


@pytest.fixture(scope="session")
def wheel(dist):
    [built] = dist.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def sdist(dist):
    [built] = dist.glob("*.tar.gz")
    return built
