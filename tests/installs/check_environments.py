"""Installing with pip only adds packages to a training environment, and the result works.

It downloads gigabytes, so only `make installs` runs it. uv sets each environment up as it would
have been on its date, pip included.
"""

import re
import shutil
import sys

import pytest
from setuptools.config.pyprojecttoml import read_configuration

from tests.installs.job import ROOT, do_main_job, run

PYTORCH = ["torch", "tensorboard", "transformers", "datasets", "wandb", "google-auth"]
_DECLARED = read_configuration(ROOT / "pyproject.toml", expand=False)["project"]["dependencies"]
FLOORS = [
    *(requirement.replace(">=", "==") for requirement in _DECLARED),
    # It can declare no floor, so the oldest release that is known to work stands here.
    "ml_dtypes==0.2.0",
    # gguf 0.10 imports it without declaring it.
    "sentencepiece",
]
#: Name -> Python, date, and what is in it. Those without TensorBoard get it from us.
ENVIRONMENTS = {
    "tensorflow-2.16": ("3.10", "2024-04-01", ["tensorflow-cpu"]),
    "tensorflow-2024": ("3.11", "2024-12-01", ["tensorflow-cpu"]),
    "tensorflow-today": ("3.12", None, ["tensorflow-cpu"]),
    "jax-2024": ("3.11", "2024-12-01", ["jax", "flax", "orbax-checkpoint"]),
    "jax-today": ("3.13", None, ["jax", "flax", "orbax-checkpoint"]),
    "pytorch-2024": ("3.12", "2024-12-01", [*PYTORCH, "numpy<2"]),
    "pytorch-today": ("3.13", None, PYTORCH),
    "floors": ("3.10", "2024-12-01", FLOORS),
}
#: PyTorch is never imported here, so its gigabytes of CUDA libraries are left out.
_CUDA = re.compile(r"^(nvidia-|cuda-|triton).*", re.MULTILINE)


def uv(*arguments):
    return run(sys.executable, "-m", "uv", "--quiet", *arguments)


@pytest.fixture(params=ENVIRONMENTS)
def python(request, tmp_path):
    version, date, packages = ENVIRONMENTS[request.param]
    home, wanted, pinned = tmp_path / "environment", tmp_path / "wanted.in", tmp_path / "pinned.txt"
    as_of = [f"--exclude-newer={date}"] if date else []
    uv("venv", "--python", version, home)
    uv("pip", "install", "--python", home, *as_of, "pip", "setuptools")
    wanted.write_text("\n".join(packages))
    uv("pip", "compile", "--python", home, *as_of, wanted, "--output-file", pinned)
    pinned.write_text(_CUDA.sub("", pinned.read_text()))
    uv("pip", "install", "--python", home, "--no-deps", "--requirement", pinned)
    yield home / "bin/python"
    shutil.rmtree(home)


def test_installing_only_adds_packages(python, wheel, sdist, tmp_path):
    def frozen():
        return set(run(python, "-m", "pip", "freeze", "--all").splitlines())

    before = frozen()
    # Python 3.10 cannot use the wheel that later versions share.
    is_shared = "-abi3-" in wheel.name and "3.10." not in run(python, "--version")
    run(python, "-m", "pip", "install", "--no-compile", wheel if is_shared else sdist)
    after = frozen()
    print("Before:", *sorted(before), "\nAdded:", *sorted(after - before))
    assert before - after == set()
    do_main_job(python, tmp_path)
