"""The wheel, built from a clean copy of the sources, in a fresh environment without TensorFlow."""

import json
import sys
import zipfile

from tests.installs.job import copy_sources, do_main_job, run
from tests.support.bundles import save


def test_the_wheel_works_outside_the_checkout(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        assert "tb_ckpt_plugin/static/THIRD_PARTY_NOTICES.txt" in archive.namelist()
    assert "-abi3-" in wheel.name or sys.version_info < (3, 11)
    run(sys.executable, "-m", "venv", tmp_path / "fresh")
    python = tmp_path / "fresh/bin/python"
    run(python, "-m", "pip", "install", "--no-compile", wheel)
    assert "tensorflow" not in run(python, "-m", "pip", "freeze")
    assert "kernel: C" in run(python.with_name("tb-ckpt"), "--version")
    do_main_job(python, tmp_path)


def test_without_a_compiler_the_build_succeeds_and_uses_numpy(tmp_path):
    def python(*arguments):
        return run(sys.executable, *arguments, cwd=tmp_path, CC="false")

    copy_sources(tmp_path)
    python("setup.py", "build_ext", "--inplace")
    save(tmp_path / "c", {"w": [3.0, 4.0]})
    command = "from tb_ckpt_plugin.cli.main import run; run()"
    assert "kernel: NumPy" in python("-c", command, "--version")
    assert json.loads(python("-c", command, "show", "c", "w", "--json"))["variables"][0]["l2"] == 5
