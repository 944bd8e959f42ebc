"""The routes' functions, on a catalog of a real folder."""

import json
import math
import shutil

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.questions.derivations import DerivationsRequest, derivations
from tb_ckpt_plugin.server.parts import Parts
from tb_ckpt_plugin.server.query import Services
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.jobs import Jobs
from tests.support import derived as made
from tests.support.derived import SAMPLES, normal, save, save_adapter

W, A, B = normal(32, 96), normal(2, 96), normal(32, 2)


@pytest.fixture
def logdir(tmp_path):
    save(tmp_path / "logs" / "tiny", {"fc.weight": W})
    save(tmp_path / "logs" / "other", {"fc.weight": 2 * W})
    return tmp_path / "logs"


def serve(logdir):
    """The services, and the name of each run's last checkpoint."""
    engine = Engine()
    catalog = Catalog([SearchRoot(str(logdir))], engine.cache)
    catalog.scan()
    names = {run.name: (run.name, run.checkpoints[-1].name) for run in catalog.runs()}
    return Services(catalog, engine, Jobs(), Parts(), math.inf), names


def last_side(logdir, *runs, base=(), **options):
    services, names = serve(logdir)
    lineup = tuple(names[run] for run in runs)
    request = DerivationsRequest(lineup, tuple(names[run] for run in base), **options)
    answer = derivations(services.catalog, request)
    return answer, services.checkpoint(*lineup[-1], None, answer.sides[-1].derive)


@pytest.mark.parametrize(
    ("named", "runs", "base", "times", "note"),
    [
        ("org/tiny", ["other", "lora"], [], 1, "its folder is named like 'org/tiny'"),
        ("org/tiny", ["tiny", "lora"], ["other"], 2, "Merged into"),
        ("org/absent", ["other", "lora"], [], 2, "a guess, as 'org/absent' is neither listed"),
        ("org/absent", ["lora"], [], 0, "There is no base"),
        ("org/tiny", ["lora", "lora"], [], 0, "change alone"),
    ],
)
def test_the_base_is_chosen_listed_or_the_other_side(named, runs, base, times, note, logdir):
    save_adapter(logdir / "lora", {"fc": (A, B)}, base_model_name_or_path=named)
    answer, merged = last_side(logdir, *runs, base=base)
    np.testing.assert_allclose(merged["fc.weight"][...], times * W + 2 * B @ A, 0, 1e-5)
    assert note in answer.sides[-1].notes[-1]
    assert answer.is_default == (runs[0] != "lora")


@pytest.mark.parametrize("field", ["absolute", "relative", "revision"])
def test_a_config_leads_a_client_to_no_unlisted_folder(field, logdir, hub_cache, monkeypatch):
    hidden = save(logdir.parent / "hidden", {"fc.weight": W})
    (hub_cache / "models--m" / "snapshots").mkdir(parents=True)
    monkeypatch.chdir(logdir.parent)
    name = {"absolute": str(hidden), "relative": "hidden", "revision": "m"}[field]
    options = {"base_model_name_or_path": name, "revision": "../../../hidden"}
    save_adapter(logdir / "lora", {"fc": (A, B)}, **options)
    np.testing.assert_allclose(last_side(logdir, "lora")[1]["fc.weight"][...], 2 * B @ A, 0, 1e-5)
    services, names = serve(logdir)
    recipe = json.dumps({"merge": "base", "base": ["../hidden", "model.safetensors"]})
    with pytest.raises(CheckpointError, match="there is no run"):
        services.checkpoint(*names["lora"], None, recipe)
    with pytest.raises(CheckpointError, match="'derive' is not valid"):
        services.checkpoint(*names["lora"], None, json.dumps({"path": str(hidden)}))


def test_a_quantised_model_is_unpacked_against_a_plain_one(logdir):
    tensors, config, weight = made.gptq()
    save(logdir / "packed", tensors, config)
    answer, plain = last_side(logdir, "tiny", "packed")
    assert (answer.is_default, answer.sides[0].derive) == (True, None)
    np.testing.assert_allclose(plain["fc.weight"][...], weight, 0, 1e-5)
    save(logdir / "packed", tensors, {"quantization_config": {"quant_method": "hqq"}})
    answer, stored = last_side(logdir, "tiny", "packed")
    assert ("hqq" in answer.problem.message, "fc.qweight" in stored) == (True, True)


def test_a_run_of_dora_adapters_gives_the_change_to_its_base(logdir):
    shutil.copytree(SAMPLES / "lora-base", logdir / "base")
    skip = shutil.ignore_patterns("*.npz")
    shutil.copytree(SAMPLES / "lora-dora", logdir / "lora" / "checkpoint-1", ignore=skip)
    answer, _ = last_side(logdir, "lora", base=["base"], for_history=True)
    [change] = serve(logdir)[0].run("lora", answer.sides[0].derive).checkpoints
    merged, base = np.load(SAMPLES / "lora-dora/expected.npz"), open_checkpoint(logdir / "base")
    assert (change.step, len(change.variables)) == (1, 4)
    for v in change:
        np.testing.assert_allclose(v[...], merged[v.name] - base[v.name][...], 0, 1e-5)


def test_whole_weights_never_pass_for_a_change(logdir):
    [plain] = serve(logdir)[0].run("tiny", json.dumps({"merge": "change"})).checkpoints
    assert "is not an adapter" in str(plain.problem())
