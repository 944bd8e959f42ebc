"""Which runs a history reads, and what it says that it covered."""

import json

import numpy as np
import pytest

import tb_ckpt_plugin as api
from tb_ckpt_plugin.cli.main import main
from tests.support.derived import normal, save, save_adapter
from tests.support.events import log, save_all
from tests.support.tensorboard import serve

W, A, B = normal(32, 96), normal(2, 96), normal(32, 2)


@pytest.fixture
def command(capsys):
    def run(*words):
        status = main([*map(str, words), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def values(answer):
    return [column["values"][0] for column in answer["columns"]]


def test_an_adapters_change_is_the_same_in_the_command_and_the_tab(tmp_path, command):
    base = save(tmp_path / "base", {"fc.weight": W})
    for step in (1, 2):
        save_adapter(tmp_path / f"lora/checkpoint-{step}", {"fc": (A, step * B)})
    change = np.linalg.norm(2 * B @ A) * np.array([1, 2])
    moved = change / np.linalg.norm(W)
    _, stored = command("history", tmp_path / "lora")
    _, norms = command("history", tmp_path / "lora", "--merge", "--metric", "norm")
    _, from_base = command("history", tmp_path / "lora", "--merge", "--base", base)
    assert (len(stored["variables"]), norms["variables"]) == (2, ["fc.weight"])
    assert values(norms) == pytest.approx(change, 1e-5)
    assert values(from_base) == pytest.approx(moved, 1e-5)
    assert "change alone" in norms["derivation"][-1]
    for field in ("verdict", "findings", "resume"):
        assert norms[field] == stored[field]
    assert command("history", base, "--merge")[0] == 2
    asked = {"run": "lora", "derive": '{"merge":"change"}'}
    of_base = {"metric": "base", "run_b": "base", "checkpoint_b": "model.safetensors"}
    with serve("--logdir", tmp_path) as server:
        assert values(server.get("history", **asked, metric="norm")) == pytest.approx(change, 1e-4)
        assert values(server.get("history", **asked, **of_base)) == pytest.approx(moved, 1e-4)


@pytest.mark.parametrize("save_name", ["step_{}.npz", "checkpoint-{}/model.npz"])
def test_one_checkpoints_path_has_its_runs_loss(tmp_path, save_name):
    paths = [tmp_path / save_name.format(step) for step in (10, 20, 30)]
    for step, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        np.savez(path, w=normal(9) + step / 100)
    log(tmp_path / "train", [("loss", n, 1 / n if n < 25 else np.nan) for n in range(1, 31)])
    for path in (tmp_path, paths[0], paths[-1], paths[-1].parent):
        assert [finding.kind for finding in api.history(path).findings] == ["loss"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], (3, 0, 0)), (["--steps", "2:"], (2, 0, 1)), (["--include", "w"], (0, 3, 0))],
)
def test_a_checkpoint_counts_as_read_only_if_every_variable_was(tmp_path, command, words, expected):
    save_all(tmp_path, [f"step_{step}.npz" for step in (1, 2, 3)])
    status, answer = command("history", tmp_path, *words)
    assert tuple(answer["coverage"][key] for key in ("read", "in_part", "skipped")) == expected
    assert (status, answer["outcome"]) == (0, "unknown" if words else "passed")


def test_a_flags_optional_value_does_not_take_the_path(tmp_path, command, capsys):
    base = save(tmp_path / "base", {"fc.weight": W})
    lora = save_adapter(tmp_path / "lora", {"fc": (A, B)})
    assert command("history", "--merge", lora) == command("history", lora, "--merge")
    flags = "--merge", "--sort"
    assert command("diff", *flags, base, lora) == command("diff", base, lora, *flags)
    with pytest.raises(SystemExit):
        main(["diff", "--sort", "size", str(base), str(lora)])
    assert "invalid choice: 'size'" in capsys.readouterr().err


def test_an_adapter_that_cannot_be_derived_is_refused_with_the_reason(tmp_path, command):
    save_adapter(tmp_path, {"fc": (A, B)}, peft_type="IA3")
    status, answer = command("history", tmp_path, "--merge")
    assert (status, "IA3" in answer["error"]["message"]) == (2, True)


def test_the_api_takes_a_stored_checkpoint_for_its_path(tmp_path):
    lora = api.open_checkpoint(save_adapter(tmp_path, {"fc": (A, B)}))
    for ask in (api.check, api.history):
        assert ask(lora) == ask(lora.path)
        for wrong in (lora.merged(), [lora]):
            with pytest.raises(api.CheckpointError, match="as it is stored"):
                ask(wrong)
    with pytest.raises(api.CheckpointError, match="must be a step"):
        api.check(lora, since="10")
