"""Building the package as a release would, and the main job that each installation must do."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.bundles import assert_same, normal, save
from tests.support.events import log
from tests.support.tensorboard import serve

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
BUILD_FILES = [
    *("pyproject.toml", "setup.py", "frontend_build.py"),
    *("MANIFEST.in", "README.md", "LICENSE"),
]
_DESCRIBE = """
import hashlib, json, sys, tb_ckpt_plugin
checkpoint = tb_ckpt_plugin.open_checkpoint(sys.argv[1])
arrays = [checkpoint[name][...] for name in sys.argv[2:]]
print(json.dumps([[a.dtype.name, hashlib.sha256(a.tobytes()).hexdigest()[:16]] for a in arrays]))
"""


def _environment(**changes):
    """Without PYTHONPATH, through which the checkout could stand in for what was installed."""
    return {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | changes


def run(*command, cwd=None, status=0, **variables):
    """The output of a command, which runs outside the checkout."""
    done = subprocess.run(
        command,
        cwd=cwd or tempfile.gettempdir(),
        env=_environment(**variables),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def copy_sources(target):
    """As in a fresh clone, with nothing built."""
    built = shutil.ignore_patterns("node_modules", "static", "__pycache__", "*.so")
    for folder in ("frontend", "tb_ckpt_plugin"):
        shutil.copytree(ROOT / folder, target / folder, ignore=built)
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, target)
    return target


def do_main_job(python, folder):
    """Uses the package that is installed for `python`, on files that it writes in `folder`."""
    for step in (1, 2):
        save(folder / f"logs/run/c-{step}", {"w": normal(4, 3, seed=step)})
    log(folder / "logs/run", [("loss", 1, 7.25), ("loss", 2, 6.5)])
    _use_the_command(python.with_name("tb-ckpt"), folder)
    _read_narrow_floats(python)
    _use_the_tab(python, folder)


def _use_the_command(command, folder):
    assert "[4, 3]" in run(command, "ls", "logs/run", cwd=folder)
    different = run(command, "diff", "logs/run/c-1", "logs/run/c-2", cwd=folder, status=1)
    assert "The one weight changed." in different
    assert "2 of 2 checkpoints whole" in run(command, "check", "logs/run", cwd=folder)
    assert "7.25" in run(command, "runs", "logs", "--scalar", "loss", cwd=folder)
    compressed = FIXTURES / "jax/ocdbt"
    run(command, "diff", compressed, compressed, cwd=folder)


def _read_narrow_floats(python):
    """Their bits are those that PyTorch recorded when it wrote the file."""
    names = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
    expected = json.loads((FIXTURES / "pytorch/expected.json").read_text())["types.safetensors"]
    found = run(python, "-c", _DESCRIBE, FIXTURES / "pytorch/types.safetensors", *names)
    assert json.loads(found) == [[name, expected[name]["sha256"]] for name in names]


def _use_the_tab(python, folder):
    options = {"python": python, "tensorflow": True, "cwd": folder, "env": _environment()}
    with serve("--logdir", "logs", **options) as server:
        tab = json.loads(server.fetch("data/plugins_listing")[2])["checkpoints"]
        assert tab["enabled"]
        assert server.fetch(tab["loading_mechanism"]["module_path"].lstrip("/"))[0] == 200
        assert_same(server.array(run="run", checkpoint="c-2", variable="w"), normal(4, 3, seed=2))
        compared = server.get(
            "compare", run="run", checkpoint="c-1", run_b="run", checkpoint_b="c-2"
        )
        assert compared["verdict"].endswith("The one weight changed.")
        assert "7.25" in json.dumps(server.get("scalars", run="run"))
