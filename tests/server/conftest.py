import ml_dtypes
import numpy as np
import pytest

from tests.support.bundles import age, normal, save
from tests.support.tensorboard import serve


@pytest.fixture(scope="session")
def logdir(tmp_path_factory, demo_logdir):
    logdir = tmp_path_factory.mktemp("logs") / "logs"
    logdir.mkdir()
    for run in demo_logdir.iterdir():
        (logdir / run.name).symlink_to(run)
    large = normal(3000, 1500)
    large[2999, 7] = np.nan
    save(
        logdir / "odd/c-1",
        {
            "w": normal(30, 20),
            "large": large,
            "half": np.array([1.5, np.nan, -np.inf], ml_dtypes.bfloat16),
            "big": np.array([2**62 + 1, -3]),
            "words": np.array([b"=cmd()", b"<b>\xff", "词,\n".encode()], object),
            'a"b\r\n=c': np.float32(1),
            "=formula": np.float32([1]),
        },
    )
    save(logdir / "odd/c-2", {"w": normal(20, 30, seed=1), "big": np.array([2**62 + 2, -(2**63)])})
    save(logdir.parent / "secret/c-1", {"w": normal(2)})
    age(logdir.parent)
    return logdir


@pytest.fixture(scope="session")
def server(logdir):
    with serve("--logdir", logdir) as running:
        yield running
        assert "Traceback" not in running.log
