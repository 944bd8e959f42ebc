import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.analysis.compare.settings import changes, settings_among, varying
from tb_ckpt_plugin.questions.settings import settings_of

FIXTURES = Path(__file__).parents[2] / "fixtures" / "pytorch"


@pytest.mark.parametrize(
    "name",
    [
        *("hyper_parameters/lr", "args/steps", "args/epochs", "config/num_layers", "max_steps"),
        *("optimizer/param_groups/0/weight_decay", "optim.param_groups.0.lr", "seed", "n_steps"),
        *("scheduler/base_lrs", "adapter/r", "training_args/seed", "args/model_name_or_path"),
    ],
)
def test_a_choice_is_a_setting(name):
    assert settings_among({name: "3"}) == {name: "3"}


@pytest.mark.parametrize(
    "name",
    [
        *("epoch", "global_step", "meta/iter", "train_state.step", "val_loss", "best_acc1"),
        *("scheduler/last_epoch", "scheduler/_last_lr", "total_flos", "num_input_tokens_seen"),
        *("rng_state/python/1", "metrics/bleu", "loops/fit_loop/total/processed", "date_saved"),
        *("callbacks/ModelCheckpoint{'a': 0}/best_model_path", "training_args/output_dir"),
    ],
)
def test_counters_logs_and_random_state_are_not(name):
    assert settings_among({name: "3"}) == {}


def test_a_scheduled_rate_gives_way_to_the_one_that_was_chosen():
    group = {"param_groups/0/lr": "0.0004", "param_groups/0/initial_lr": "0.001"}
    assert list(settings_among(group)) == ["param_groups/0/initial_lr"]


def test_only_real_differences_count_and_shared_settings_lead():
    a = {"new": "1", "lr": str(float(np.float32(0.01))), "decay": "0", "fused": "None", "n": "2"}
    b = {"lr": "0.01", "decay": "0.0", "n": "3"}
    found = changes(settings_among(a), settings_among(b))
    assert [(each.name, each.a, each.b) for each in found] == [("n", "2", "3"), ("new", "1", None)]
    assert varying([b, b, b | {"lr": "0.1"}]) == ["lr"]


def saved_with(folder, config):
    folder.mkdir()
    save_file({"w": np.ones(2, np.float32)}, folder / "model.safetensors")
    (folder / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
    return open_checkpoint(folder)


def test_config_json_is_read_with_its_nested_objects(tmp_path):
    a = saved_with(tmp_path / "a", {"rope": {"factor": 2}, "id2label": {"0": "cat"}, "size": 4})
    b = saved_with(tmp_path / "b", {"rope": {"factor": 8}, "id2label": {"0": "dog"}, "size": 4})
    assert a.details["config/size"] == "4"
    assert varying([settings_of(a), settings_of(b)]) == ["config/rope/factor", "config/id2label"]


def test_a_broken_config_says_so_and_spoils_nothing(tmp_path):
    checkpoint = saved_with(tmp_path / "a", '{"size": ')
    assert checkpoint.details["config"].startswith("could not be read")
    assert checkpoint.problem() is None


def test_two_saves_of_a_trainer_have_the_same_settings():
    early, late = (open_checkpoint(FIXTURES / "trainer" / f"checkpoint-{n}") for n in (5, 10))
    assert early.details != late.details
    assert settings_of(early) == settings_of(late)
    assert settings_of(early)["training_args/learning_rate"] == "5e-05"
    assert not any("hub_token" in name for name in early.details)
