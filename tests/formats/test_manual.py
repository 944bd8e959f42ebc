import json
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats import FORMATS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")


def test_the_manual_gives_every_limit_as_it_is():
    units = {"": 1, " MiB": limits.MIB, " s": 1}
    rows = re.findall(r"^\| `([A-Z0-9_]+)` \| ([\d,]+)( MiB| s|) \|", MANUAL, re.MULTILINE)
    stated = {name: int(number.replace(",", "")) * units[unit] for name, number, unit in rows}
    assert stated == {n: v for n, v in vars(limits).items() if n.isupper() and n != "MIB"}


def test_the_manual_names_every_format():
    assert [known.name for known in FORMATS if known.name not in MANUAL] == []


def test_the_toy_format_of_the_architecture_page_takes_two_files(tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    formats = shutil.copytree(ROOT / "tb_ckpt_plugin", tmp_path / "tb_ckpt_plugin") / "formats"
    (formats / "toy.py").write_text(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1])
    listing = (formats / "__init__.py").read_text().replace("NpzFormat(),", "NpzFormat(), Toy(),")
    (formats / "__init__.py").write_text(f"from .toy import ToyFormat as Toy\n{listing}")
    (tmp_path / "run").mkdir()
    for name, step, kept in (("a", 100, 4), ("b", 20, 4), ("c", 300, 3)):
        header = json.dumps({"step": step, "tensors": {"w": ["float32", [1]]}}).encode()
        data = b"TOY1" + struct.pack("<I", len(header)) + header + struct.pack("<f", step)[:kept]
        (tmp_path / "run" / f"{name}.toy").write_bytes(data)
    script = (
        "from tb_ckpt_plugin import find_runs, summarize\n"
        "print([(c.step, bool(c.problem()) or summarize(c['w']).max)"
        " for c in find_runs('run')['.']])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "[(20, 20.0), (100, 100.0), (300, True)]\n"
