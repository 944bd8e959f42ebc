import functools

import pytest

from tests.formats.support import samples


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """Gives the sample of that name, which is shared and must not be changed."""

    @functools.cache
    def write(name):
        folder = tmp_path_factory.mktemp("sample") / "saved"
        folder.mkdir()
        sample = samples.WRITERS[name](folder)
        samples.settle(folder)
        return sample

    return write


@pytest.fixture
def copied(written, tmp_path):
    """Gives a copy of the sample of that name, to damage."""
    return lambda name: samples.copy_of(written(name), tmp_path / "saved")
