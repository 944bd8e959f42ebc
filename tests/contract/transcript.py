"""Reads and writes released.txt, and compares an answer with a recorded one."""

import json
import math
import re
from pathlib import Path

PATH = Path(__file__).with_name("released.txt")
#: A question starts in the first column, and its answer is the indented JSON below it.
_CASE = re.compile(r"^([^#\s].*)\n((?: .*\n)*)", re.MULTILINE)
_WIDTH = 200


def read():
    """Each question's answer, which is None until it is recorded."""
    return {q: json.loads(answer or "null") for q, answer in _CASE.findall(PATH.read_text("utf-8"))}


def update(answers):
    def replace(case):
        return f"{case[1]}\n  {spell(answers[case[1]])}\n" if case[1] in answers else case[0]

    PATH.write_text(_CASE.sub(replace, PATH.read_text("utf-8")), "utf-8")


def spell(value, indent="  "):
    """JSON with a line for each row of a long table, so that a changed row is a small diff."""
    if isinstance(value, float):
        return json.dumps(float(f"{value:.8g}"))
    if isinstance(value, dict):
        fields = (f"{json.dumps(key)}: {spell(item, indent)}" for key, item in value.items())
        return "{" + ", ".join(fields) + "}"
    if not isinstance(value, list):
        return json.dumps(value)
    items = [spell(item, indent + "  ") for item in value]
    line = ", ".join(items)
    if len(line) > _WIDTH and len(items) > 1 and isinstance(value[0], dict | list):
        return "[" + ",".join(f"\n{indent}  {item}" for item in items) + "]"
    return f"[{line}]"


def differences(recorded, found, where="answer"):
    """Yields a sentence for each place where the two disagree."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key in {**recorded, **found}:
            sides = (side.get(key, "<absent>") for side in (recorded, found))
            yield from differences(*sides, f"{where}.{key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, sides in enumerate(zip(recorded, found, strict=True)):
            yield from differences(*sides, f"{where}[{index}]")
    elif not _same(recorded, found):
        yield f"{where} was {spell(recorded)}, and is now {spell(found)}"


def _same(recorded, found):
    if type(recorded) is float and type(found) in (int, float):
        return math.isclose(recorded, found, rel_tol=1e-6, abs_tol=1e-12)
    return type(recorded) is type(found) and recorded == found
