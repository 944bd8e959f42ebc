import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tb_ckpt_plugin.model import text
from tb_ckpt_plugin.model.text import Record, to_json
from tb_ckpt_plugin.server.parts import Parts


class Table(Record, frozen=True):
    rows: object


def joined(parts, value, sizes):
    if isinstance(value, list):
        return [joined(parts, item, sizes) for item in value]
    if not isinstance(value, dict):
        return value
    if "$parts" not in value:
        return {key: joined(parts, item, sizes) for key, item in value.items()}
    texts = [gzip.decompress(parts.gzipped(digest)) for digest in value["$parts"]]
    sizes += map(len, texts)
    pieces = [joined(parts, json.loads(each), sizes) for each in texts]
    if isinstance(pieces[0], list):
        return [item for piece in pieces for item in piece]
    return {key: item for piece in pieces for key, item in piece.items()}


@pytest.mark.parametrize(
    "rows",
    [
        {f"scope {i}": [i, float("nan")] for i in range(60_000)},
        [Table([i / 7 for i in range(70_000)])] * 2,
        [""] * 100 + ["long" * 100] * 5000,
    ],
    ids=["mapping", "long items", "items that grow"],
)
def test_parts_are_small_and_add_up_to_the_answer(rows):
    parts = Parts()
    outline = to_json(parts.outline(Table(rows)))
    sizes = [len(outline)]
    assert joined(parts, json.loads(outline), sizes) == json.loads(to_json(Table(rows)))
    assert max(sizes) < 1_000_000 < sum(sizes)


def test_a_changed_row_changes_one_part():
    rows = [f"row {i:040}" for i in range(50_000)]
    before = Parts().outline(rows)["$parts"]
    rows[30_000] = "changed"
    assert len(set(Parts().outline(rows)["$parts"]) - set(before)) == 1 < len(before)


@given(st.lists(st.floats() | st.integers() | st.text(st.characters()) | st.none(), max_size=3))
def test_the_quick_way_to_json_gives_what_mending_every_value_does(values):
    for value in (values, *values, {"key": values}):
        assert json.loads(to_json(value)) == text._strict(value)
