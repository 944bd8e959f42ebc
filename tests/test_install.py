"""The wheel, built from a clean copy of the sources, in a fresh environment without TensorFlow."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.bundles import assert_same, normal, save
from tests.support.tensorboard import serve

ROOT = Path(__file__).parents[1]
SOURCES = ["pyproject.toml", "setup.py", "frontend_build.py", "MANIFEST.in", "README.md", "LICENSE"]


def test_the_wheel_works_outside_the_checkout(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    built = shutil.ignore_patterns("node_modules", "static", "__pycache__", "*.so")
    for folder in ("frontend", "tb_ckpt_plugin"):
        shutil.copytree(ROOT / folder, tmp_path / "source" / folder, ignore=built)
    for name in SOURCES:
        shutil.copy(ROOT / name, tmp_path / "source")
    run(
        sys.executable, "-m", "build", "source", "--outdir", "dist"
    )  # The wheel, by way of the sdist.
    [wheel] = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "tb_ckpt_plugin/static/THIRD_PARTY_NOTICES.txt" in archive.namelist()
    assert "-abi3-" in wheel.name or sys.version_info < (3, 11)
    shutil.rmtree(tmp_path / "source")
    run(sys.executable, "-m", "venv", "fresh")
    python = tmp_path / "fresh/bin/python"
    run(python, "-m", "pip", "install", "--no-compile", wheel)
    assert "tensorflow" not in run(python, "-m", "pip", "freeze")

    assert "kernel: C" in run(python.with_name("tb-ckpt"), "--version")
    for step in (1, 2):
        save(tmp_path / f"logs/run/c-{step}", {"w": normal(4, 3, seed=step)})
    assert "[4, 3]" in run(python.with_name("tb-ckpt"), "ls", "logs/run")
    with serve("--logdir", "logs", python=python, tensorflow=True, cwd=tmp_path) as server:
        tab = json.loads(server.fetch("data/plugins_listing")[2])["checkpoints"]
        assert tab["enabled"]
        assert server.fetch(tab["loading_mechanism"]["module_path"].lstrip("/"))[0] == 200
        assert_same(server.array(run="run", checkpoint="c-2", variable="w"), normal(4, 3, seed=2))
        compared = server.get(
            "compare", run="run", checkpoint="c-1", run_b="run", checkpoint_b="c-2"
        )
        assert compared["verdict"].endswith("The one weight changed.")


def test_without_a_compiler_the_build_succeeds_and_uses_numpy(tmp_path):
    def run(*arguments):
        environment = {**os.environ, "CC": "false", "PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    built = shutil.ignore_patterns("static", "__pycache__", "*.so")
    shutil.copytree(ROOT / "tb_ckpt_plugin", tmp_path / "tb_ckpt_plugin", ignore=built)
    for name in SOURCES:
        shutil.copy(ROOT / name, tmp_path)
    run("setup.py", "build_ext", "--inplace")
    save(tmp_path / "c", {"w": [3.0, 4.0]})
    command = "from tb_ckpt_plugin.cli.main import run; run()"
    assert "kernel: NumPy" in run("-c", command, "--version")
    assert json.loads(run("-c", command, "show", "c", "w", "--json"))["variables"][0]["l2"] == 5
