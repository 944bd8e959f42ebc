"""The wheel, the sdist and a git URL each install and work, with and without Node and a compiler.

Each takes a minute or more, so only `make installs` runs this.
"""

import shutil
import sys

import pytest

from tests.installs.job import copy_sources, do_main_job, run


@pytest.fixture
def git_url(tmp_path):
    repository = copy_sources(tmp_path / "repository")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "Add the sources"]):
        run("git", *arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


def path_without_tools(folder):
    """A PATH with only the programs that git, pip and npm call."""
    folder.mkdir()
    for program in ("git", "sh", "env", "uname"):
        (folder / program).symlink_to(shutil.which(program))
    return str(folder)


@pytest.mark.parametrize("has_tools", [True, False], ids=["tools", "bare"])
@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_it_installs_and_works(source, has_tools, request, tmp_path):
    home = tmp_path / "environment"
    python = home / "bin/python"
    run(sys.executable, "-m", "venv", home)
    variables = {} if has_tools else {"PATH": path_without_tools(tmp_path / "bin")}
    # pip's cache would hand one case the wheel that another has built.
    install = ["-m", "pip", "install", "--no-compile", "--no-cache-dir"]
    run(python, *install, request.getfixturevalue(source), **variables)
    is_compiled = has_tools or source == "wheel"
    kernel = "C" if is_compiled else "NumPy"
    assert f"kernel: {kernel}" in run(python.with_name("tb-ckpt"), "--version")
    run(python, "-c", "import tb_ckpt_plugin.storage._rows", status=0 if is_compiled else 1)
    do_main_job(python, tmp_path)
    shutil.rmtree(home)
