import re
from pathlib import Path

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.formats import FORMATS

MANUAL = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")


def test_the_manual_gives_every_limit_as_it_is():
    units = {"": 1, " MiB": limits.MIB, " s": 1}
    rows = re.findall(r"^\| `([A-Z0-9_]+)` \| ([\d,]+)( MiB| s|) \|", MANUAL, re.MULTILINE)
    stated = {name: int(number.replace(",", "")) * units[unit] for name, number, unit in rows}
    assert stated == {n: v for n, v in vars(limits).items() if n.isupper() and n != "MIB"}


def test_the_manual_names_every_format():
    assert [known.name for known in FORMATS if known.name not in MANUAL] == []
