"""The manual's examples run, on the demo, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tb_ckpt_plugin.cli.main import main
from tests.support.tensorboard import serve

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def demo_logdir(tmp_path_factory):
    """The demo's own runs, with fewer blocks and steps."""
    from demo.train import train_all

    logdir = tmp_path_factory.mktemp("demo")
    train_all(logdir, steps=120, depth=2)
    return logdir


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return "".join(found)


def test_the_python_examples(demo_logdir, monkeypatch, capsys):
    monkeypatch.chdir(demo_logdir)
    exec(examples("api.md", "python"), {})
    assert capsys.readouterr().out.startswith("ckpt-120 ")


@pytest.mark.parametrize("line", examples("cli.md", "sh").splitlines())
def test_the_commands(demo_logdir, monkeypatch, line):
    monkeypatch.chdir(demo_logdir)
    assert main(shlex.split(line, comments=True)[1:]) == line.endswith("# exits 1")


def test_the_routes(demo_logdir):
    with serve("--logdir", demo_logdir) as server:
        for line in examples("api.md", "http").splitlines():
            assert server.fetch(f"data/plugin/checkpoints/{line.removeprefix('GET ')}")[0] == 200


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
