import csv
import io
import json

import numpy as np
import pytest
from msgspec import to_builtins
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.analysis.tensor import rows as measuring
from tb_ckpt_plugin.questions import rows
from tb_ckpt_plugin.scan.scanning import Scanner

TOKENS = ["[PAD]", "=sum", "Ġcat", "catalog", "\u2028", "cat", "<new>"]
IDS = {token: row for row, token in enumerate(TOKENS[:-1])}
ADDED = [{"id": 6, "content": "<new>"}]
PROJECTOR = 'embeddings { tensor_name: "embed:0" metadata_path: "%s" }'


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def read(folder, *sides, name="embed", along="row", scanner=None):
    checkpoints = [None, None]
    for at, values in enumerate(sides):
        save_file({name: np.ascontiguousarray(values)}, folder / f"{at}.safetensors")
        checkpoints[at] = open_checkpoint(folder / f"{at}.safetensors")
    return rows.read(*checkpoints, rows.RowsRef("", "", name, along=along), scanner or Scanner())


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_bytes(text.encode())


def tokens_of(found):
    return [token for _, token in sorted((e.row, e.token) for e in found.page("", 0).entries)]


@pytest.mark.parametrize("along", ["row", "column"])
def test_rows_that_moved(tmp_path, any_scanner, along, monkeypatch):
    monkeypatch.setattr(measuring, "_BAND_ROWS", 1200)
    a = normal(5000, 16)
    a[[3, 4000]] = 0
    b = a.copy()
    b[1000:1510] += np.linspace(0.01, 1, 510, dtype=np.float32)[:, None]
    b[20, 2] = np.nan
    sides = (a, b) if along == "row" else (a.T, b.T)
    found = read(tmp_path, *sides, along=along, scanner=any_scanner)
    report = json.loads(json.dumps(to_builtins(found.report())))
    assert (report["count"], report["moved"]) == (5000, 511)
    assert report["notes"] == [f"Only {along}s 20 and 1000 to 1509 moved."]
    assert report["zero"] == {"count": 2, "ranges": [[3, 3], [4000, 4000]]}
    assert report["non_finite"] == {"count": 1, "ranges": [[20, 20]]}
    assert [entry["row"] for entry in report["top"]] == list(range(1509, 1459, -1))
    assert report["top"][0]["change"] == pytest.approx(4)
    change = np.linalg.norm(np.nan_to_num(b - a), axis=1).reshape(1000, 5)
    np.testing.assert_allclose(report["profile"]["high"], change.max(axis=1), rtol=1e-6)
    points = {point["row"]: point for point in report["projection"]["points"]}
    assert points[0]["a"] == pytest.approx(points[0]["b"])
    assert points[1509]["a"] != pytest.approx(points[1509]["b"])
    assert [entry.row for entry in found.page("", 500).entries] == [*range(1009, 999, -1), 20]
    assert len(found.as_csv().splitlines()) == 512


def test_added_rows_are_listed_and_exported_with_their_tokens(tmp_path):
    write(tmp_path, {"vocab.txt": "\n".join(TOKENS)})
    a, b = normal(7, 4)[:6], normal(7, 4)
    b[1] += 1
    found = read(tmp_path, a, b)
    assert found.notes == ["Only row 1 moved.", "B adds row 6."]
    added, moved = csv.DictReader(io.StringIO(found.as_csv()))
    assert (added["token"], added["status"], moved["token"]) == ("<new>", "added", "'=sum")
    assert float(added["norm_b"]) == pytest.approx(np.linalg.norm(b[6]))
    assert float(moved["change"]) == pytest.approx(2)
    cats = found.page("cat", 0).entries
    assert [(entry.row, entry.change) for entry in cats] == [(5, 0), (2, 0), (3, 0)]
    assert cats[0].norm == pytest.approx(np.linalg.norm(a[5]))
    assert [[e.token for e in found.page(n, 0).entries] for n in "07"] == [["[PAD]"], []]


def test_positions_are_no_tokens(tmp_path):
    write(tmp_path, {"vocab.txt": "\n".join(map(str, range(256)))})
    a = normal(256, 4)
    found = read(tmp_path, a, a + (np.arange(256) < 128)[:, None], name="position_embeddings")
    assert (found.notes, found.vocabulary) == (["Only positions 0 to 127 moved."], None)
    assert read(tmp_path, a, name="dense.weight").vocabulary is None
    assert read(tmp_path, normal(264, 4), name="lm_head.weight").vocabulary.file == "vocab.txt"


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer.json": {"model": {"vocab": IDS}, "added_tokens": ADDED}},
        {"tokenizer.json": {"model": {"vocab": [[t, -1.5] for t in IDS]}, "added_tokens": ADDED}},
        {"vocab.txt": "\ufeff" + "\r\n".join(TOKENS) + "\r\n"},
        {"vocab.json": IDS, "added_tokens.json": {"<new>": 6}, "tokenizer.json": "{"},
        {"metadata.tsv": "".join(f"{token}\t1\n" for token in ["word", *TOKENS])},
        {"projector_config.pbtxt": PROJECTOR % "m/w.tsv", "m/w.tsv": "\n".join(TOKENS)},
    ],
)
def test_every_kind_of_vocabulary(tmp_path, files):
    write(tmp_path, files)
    assert tokens_of(read(tmp_path, normal(7, 4))) == TOKENS
    assert tokens_of(read(tmp_path, normal(4, 7), along="column")) == TOKENS
    assert read(tmp_path, normal(4, 7)).vocabulary is None


@pytest.mark.parametrize("path", ["../words.tsv", "{outside}/words.tsv", "link.tsv"])
def test_a_config_opens_nothing_outside_its_folder(tmp_path, path):
    config = PROJECTOR % path.format(outside=tmp_path)
    write(tmp_path, {"words.tsv": "\n".join(TOKENS), "run/projector_config.pbtxt": config})
    (tmp_path / "run/link.tsv").symlink_to(tmp_path / "words.tsv")
    found = read(tmp_path / "run", normal(7, 4))
    assert found.vocabulary is None
    assert "outside the checkpoint's folder" in found.notes[0]
