import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import find_runs, open_checkpoint
from tb_ckpt_plugin.formats.conventions import vocabularies


def save(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({"embed": np.ones((2, 4), np.float32)}, path)


def first_token(checkpoint):
    vocabulary, _ = vocabularies.find(checkpoint, checkpoint["embed"], 2)
    return vocabulary and vocabulary.tokens[0]


@pytest.mark.parametrize("inner", ["", "text_encoder/"])
def test_a_save_has_its_own_vocabulary_or_else_that_of_its_run(tmp_path, inner):
    paths = [tmp_path / f"run/checkpoint-{step}/{inner}model.safetensors" for step in (1, 2)]
    for path in paths:
        save(path)
    (tmp_path / "run/vocab.txt").write_text("run\nb")
    (paths[1].parent / "vocab.txt").write_text("own\nb")
    assert list(map(first_token, find_runs(tmp_path)["run"])) == ["run", "own"]
    assert [first_token(open_checkpoint(path)) for path in paths] == ["run", "own"]


@pytest.mark.parametrize("name", ["checkpoint-1/model.safetensors", "model-1.safetensors"])
def test_a_vocabulary_above_the_run_is_another_models(tmp_path, name):
    save(tmp_path / "run" / name)
    (tmp_path / "vocab.txt").write_text("a\nb")
    assert first_token(find_runs(tmp_path)["run"][0]) is None
