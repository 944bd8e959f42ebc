"""`tb-ckpt` as a process: pipes, terminals, signals and what it loads."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.bundles import normal, save, save_sparse
from tests.support.models import functional

TB_CKPT = str(Path(sys.executable).with_name("tb-ckpt"))


def test_a_closed_pipe_is_silent(tmp_path):
    prefix = save(tmp_path / "c", {"w": normal(500, 500)})
    with subprocess.Popen(
        [TB_CKPT, "show", prefix, "--full"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"w  float32")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode in (0, 141)


def test_a_full_disk_is_a_failure_and_not_a_difference(tmp_path):
    prefix = save(tmp_path / "c", {"w": normal(5)})
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [TB_CKPT, "diff", prefix, prefix], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (2, "tb-ckpt: cannot write: No space left on device\n")


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_no_traceback(tmp_path):
    prefix = save_sparse(tmp_path / "c", (1 << 20, 1 << 18))
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [TB_CKPT, "show", prefix, "w"],
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        shown = b""
        while shown.count(b"Reading") < 3:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
        assert b"Traceback" not in os.read(ours, 65536)
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_a_pipe_gets_no_progress_and_any_encoding_works(tmp_path):
    prefix = save(tmp_path / "c", {"权重": np.float32([1, 2, 3])})
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [TB_CKPT, "show", prefix], capture_output=True, env=environment, check=True
    )
    assert done.stderr == b""
    assert done.stdout.startswith(b"\\u6743\\u91cd  float32 [3]")


def test_listing_loads_nothing_that_is_slow_to_import(tmp_path):
    script = "import sys; from tb_ckpt_plugin.cli.main import main; main(); print(*sys.modules)"
    prefix = save(tmp_path / "c", {"w": normal(2)})
    loaded = set(
        subprocess.check_output([sys.executable, "-c", script, "ls", prefix], text=True).split()
    )
    assert "numpy" in loaded
    assert not loaded & {"tensorflow", "tensorboard", "h5py", "fsspec", "distributed", "ml_dtypes"}


def test_without_h5py_a_keras_file_is_listed_with_the_reason(tmp_path):
    (tmp_path / "logs").mkdir()
    functional().save(tmp_path / "logs/xception.h5")
    (tmp_path / "h5py.py").write_text("raise ImportError")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    listed = subprocess.check_output(
        [TB_CKPT, "runs", tmp_path / "logs"], env=environment, text=True
    )
    assert "xception.h5" in listed
    assert "needs h5py" in listed
