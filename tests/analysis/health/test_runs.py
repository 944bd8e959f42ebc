"""A run is judged as one, and what was not read is never a pass."""

import json
import os
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem
from safetensors.numpy import save_file

from tb_ckpt_plugin import CheckpointError, check, history, open_checkpoint
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.storage import ranges
from tests.support.bundles import age, flip, normal

TRAINER = Path(__file__).parents[2] / "fixtures/pytorch/trainer"
STEPS = (10, 20, 30, 40, 50)


def weights(step):
    shapes = {"fc.weight": (16, 16), "fc.bias": (16,), "out.weight": (4, 16)}
    return {
        name: normal(*shape, seed=i) / 10 + normal(*shape, seed=step) / 1000
        for i, (name, shape) in enumerate(shapes.items())
    }


def moments(step, count=None):
    return {
        "optimizer/fc/exp_avg_sq": normal(16, 16, seed=step) ** 2,
        "optimizer/step": np.float32(step if count is None else count),
    }


def with_nan(tensors):
    next(iter(tensors.values())).flat[3] = np.nan
    return tensors


def write(path, tensors):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **tensors)
    else:
        save_file({name: np.asarray(values) for name, values in tensors.items()}, path)


def judged(path, **options):
    """The errors and warnings, and the name of the save to resume from."""
    age(path if path.is_dir() else path.parent)
    answer = check(path, **options)
    alarms = [(f.kind, f.severity, f.step) for f in answer.findings if f.severity != "info"]
    return alarms, answer.runs[0].resume_checkpoint


def status(*words):
    return main([*map(str, words)])


@pytest.fixture
def split(tmp_path):
    """A healthy run that saves its model and its optimizer apart."""
    for step in STEPS:
        write(tmp_path / f"model_{step}.npz", weights(step))
        write(tmp_path / f"optimizer_{step}.npz", moments(step))
    age(tmp_path)
    return tmp_path


def test_a_healthy_run_resumes_from_its_newest_model(split, capsys):
    assert check(split).runs[0].resume_from == str(split / "model_50.npz")
    assert history(split).columns[-1].checkpoint == "model_50.npz"
    assert status("runs", split, "--pick", "resume") == 0
    assert capsys.readouterr().out == f"{split / 'model_50.npz'}\n"


def test_nan_in_an_optimizers_file_spoils_its_save(split, capsys):
    write(split / "optimizer_50.npz", with_nan(moments(50)))
    assert judged(split) == ([("non_finite", "error", 50)], "model_40.npz")
    assert history(split / "model_10.npz").findings[0].kind == "non_finite"
    assert main(["runs", str(split)]) == 0
    assert "holds NaN or Inf" in capsys.readouterr().out.split("\n\n")[0].splitlines()[-2]
    [passed] = check(split).runs[0].passed_over
    assert (passed.checkpoint, passed.reason) == (
        "model_50.npz",
        "optimizer_50.npz holds NaN or Inf",
    )


def test_a_lone_optimizer_is_never_offered(split):
    flip(split / "model_40.npz", 300)
    os.truncate(split / "model_50.npz", 200)
    assert judged(split) == ([("damaged", "error", 40), ("damaged", "error", 50)], "model_30.npz")


@pytest.mark.parametrize("lost", ["model", "optimizer"])
def test_a_save_that_lacks_a_part(split, lost):
    (split / f"{lost}_50.npz").unlink()
    assert judged(split) == ([("missing_parts", "error", 50)], "model_40.npz")


def test_the_newest_whole_save_is_not_one_that_lacks_a_part(split):
    flip(split / "model_40.npz", 300)
    (split / "optimizer_50.npz").unlink()
    [damaged] = [found for found in check(split).findings if found.kind == "damaged"]
    assert damaged.message.endswith("The newest whole checkpoint is model_30.npz.")


@pytest.mark.parametrize(("later", "named"), [(3600, ["tuned_20.npz"]), (5, []), (-3600, [])])
def test_a_later_stage_with_lower_steps_is_named(tmp_path, later, named):
    for stage, steps, date in (("base", STEPS, 1e9), ("tuned", STEPS[:2], 1e9 + later)):
        for step in steps:
            write(tmp_path / f"{stage}_{step}.npz", weights(step))
            os.utime(tmp_path / f"{stage}_{step}.npz", (date, date))
    [run] = check(tmp_path).runs
    assert run.resume_checkpoint == "base_50.npz"
    assert [each.checkpoint for each in run.passed_over] == named


def test_nan_beside_the_model_is_told_and_is_no_fault(tmp_path):
    for step in STEPS:
        metric = {"metrics/recall": np.float32(np.nan if step > 30 else 0.5)}
        write(tmp_path / f"model_{step}.npz", weights(step) | metric)
    answer = check(tmp_path)
    assert [(each.kind, each.severity) for each in answer.findings] == [("other_nan", "info")]
    assert "recall holds NaN at step 50, and first did at step 40" in answer.findings[0].message
    assert (answer.outcome, answer.runs[0].resume_checkpoint) == ("passed", "model_50.npz")


@pytest.mark.parametrize("kept", [(40, 50), (20, 40), (10, 30, 50)])
def test_an_optimizer_that_is_kept_only_at_times_is_no_fault(split, kept):
    for step in set(STEPS) - set(kept):
        (split / f"optimizer_{step}.npz").unlink()
    assert judged(split)[0] == []


@pytest.mark.parametrize("name", ["last.npz", "final_model.npz", "model.safetensors"])
def test_a_picked_save_takes_its_place_among_the_numbered(tmp_path, name):
    write(tmp_path / name, with_nan(weights(50)))  # Its date is the oldest, as after a copy.
    for step in STEPS:
        write(tmp_path / f"c_{step}.npz", with_nan(weights(step)) if step > 30 else weights(step))
    assert judged(tmp_path) == ([("non_finite", "error", 40)], "c_30.npz")
    columns = history(tmp_path / name).columns
    assert [column.checkpoint for column in columns] == [*(f"c_{n}.npz" for n in STEPS), name]


def test_a_save_whose_norms_have_exploded_is_passed_over(split):
    write(split / "model_40.npz", {name: 500 * values for name, values in weights(40).items()})
    write(split / "model_50.npz", with_nan(weights(50)))
    alarms = [("non_finite", "error", 50), ("norm_jump", "warning", 40)]
    assert judged(split) == (alarms, "model_30.npz")


def test_an_optimizer_that_was_reset(split):
    for step, count in ((40, 5), (50, 15)):
        write(split / f"model_{step}.npz", weights(step) | {"step": np.int64(step)})
        write(split / f"optimizer_{step}.npz", moments(step, count))
    alarms, resume = judged(split)
    assert ([kind for kind, _, _ in alarms], resume) == (["optimizer_reset"], "model_30.npz")
    assert [status("check", split), status("check", split, "--strict")] == [0, 1]


@pytest.mark.parametrize("counts", [(20, 40, 100, 140), (80, 160, 160, 240)])
def test_a_reset_after_which_the_count_has_caught_up(tmp_path, counts):
    steps = (20, 40, 140, 180)
    for step, count in zip(steps, counts, strict=True):
        write(tmp_path / f"model_{step}.npz", weights(step))
        write(tmp_path / f"optimizer_{step}.npz", moments(step, count))
    alarms, resume = judged(tmp_path)
    assert ([kind for kind, _, _ in alarms], resume) == (["optimizer_reset"], "model_40.npz")


@pytest.mark.parametrize(
    ("new", "resume"), [({}, "model_40.npz"), ({"head.w": normal(3)}, "model_50.npz")]
)
def test_a_save_that_lost_weights_is_passed_over_unless_they_were_replaced(split, new, resume):
    tensors = weights(50) | new
    del tensors["out.weight"]
    write(split / "model_50.npz", tensors)
    assert judged(split)[1] == resume


def test_since_judges_only_later_saves_and_reads_only_those(split):
    write(split / "model_20.npz", weights(20) | {"extra": normal(3)})
    assert [kind for kind, _, _ in judged(split)[0]] == ["appeared", "vanished"]
    check(split)
    read = set()
    with ranges.observing(lambda file, *_: read.add(file.name)):
        answer = check(split, since=40)
    assert (answer.findings, answer.coverage.skipped) == ([], 8)
    assert read == {"model_50.npz", "optimizer_50.npz"}
    late = check(split, since=50)
    assert (late.outcome, late.verdict[:18]) == ("unknown", "Nothing was judged")
    write(split / "model_40.npz", with_nan(weights(40)))
    write(split / "model_50.npz", with_nan(weights(50)))
    assert judged(split, since=40) == ([("non_finite", "error", 50)], "model_30.npz")


@pytest.fixture
def trainer(tmp_path):
    shutil.copytree(TRAINER, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.parametrize("name", ["scheduler.pt", "rng_state.pth", "trainer_state.json"])
def test_every_file_that_a_resume_loads_is_checked(trainer, name):
    assert judged(trainer) == ([], "checkpoint-10")
    os.truncate(trainer / "checkpoint-10" / name, 100)
    assert judged(trainer) == ([("damaged", "error", 10)], "checkpoint-5")
    assert name in check(trainer).findings[0].message
    (trainer / "checkpoint-10" / name).unlink()
    assert judged(trainer) == ([("missing_parts", "error", 10)], "checkpoint-5")
    answer = check(trainer)
    assert [c.checkpoint for c in answer.checkpoints if not c.whole] == ["checkpoint-10"]
    assert answer.verdict.startswith("1 of 2 checkpoints whole")
    assert answer.coverage.unreadable == 0


def test_a_trainers_save_without_its_model(trainer):
    for name in ("model.safetensors", "optimizer.pt"):
        (trainer / "checkpoint-10" / name).unlink()
    assert judged(trainer) == ([("damaged", "error", 10)], "checkpoint-5")


def half(values):
    with np.errstate(over="ignore"):
        return np.float16(values)


@pytest.mark.parametrize(
    ("tensors", "kind", "severity", "words"),
    [
        ({}, "no_tensors", "error", "holds no weights"),
        ({"a.weight": np.zeros(0, "f4"), "n.weight": normal(4)}, "hollow", "error", "a.weight"),
        (
            {"q.lora_A.weight": normal(2, 8), "q.lora_B.weight": np.zeros((8, 2), "f4")},
            *("idle_adapter", "warning", "changes nothing"),
        ),
        ({"a.bias": np.float32([0, 3e37, -2e20])}, "implausible_values", "warning", "3e+37"),
        (
            {"embed.weight": normal(50, 8) * np.float32([[1]] * 45 + [[1e-21]] * 5)},
            *("untrained_rows", "info", "45 to 49"),
        ),
        (
            {"a.weight": half([[1, 1e6]]), "logit_scale": half(1e6)},
            *("non_finite", "error", "a.weight[0, 1] and logit_scale"),
        ),
        ({"w": np.float32([[np.inf, -np.inf]] * 2)}, "non_finite", "error", "First Inf"),
        ({"mask_decoder.fc.weight": half([[1, 1e6]])}, "non_finite", "error", "fc.weight"),
        ({"clip.text_projection": half([[1, 1e6]])}, "non_finite", "error", "text_projection"),
        ({"fc.bias": half([0, 1e6])}, "non_finite", "error", "fc.bias[1]"),
        ({"logit_scale": np.float32(np.inf)}, "non_finite", "error", "logit_scale"),
        (
            {"w": normal(2), "optimizer/w/max_exp_avg_sq": half([0, 1e6])},
            "non_finite",
            "error",
            "max_exp_avg_sq",
        ),
        ({"a.bias": np.float32([0, 3e30, 0])}, "implausible_values", "warning", "3e+30"),
        ({"a.weight": normal(4, 4) * 1e5}, "implausible_values", "warning", "diverged"),
        (dict.fromkeys(("W_Q", "W_K"), np.zeros(0, "f4")), "hollow", "error", "W_Q"),
        (dict.fromkeys(("a.w", "b.w"), np.zeros((4, 4), "f4")), "blank", "warning", "100 %"),
    ],
)
def test_a_single_checkpoint(tmp_path, tensors, kind, severity, words):
    write(tmp_path / "model.safetensors", tensors)
    [finding] = check(tmp_path).findings
    assert (finding.kind, finding.severity) == (kind, severity)
    assert words in finding.message


def test_buffers_with_odd_values_are_no_fault(tmp_path):
    tensors = {
        "attn.bias": np.triu(np.full((1, 1, 4, 4), -np.inf, "f4"), 1),
        "crf.transitions": np.float32([[0.3, -1e30], [-0.2, 0.1]]),
        "observer.min_val": np.full(4, np.inf, "f4"),
        "device_probe": np.zeros(0, "f4"),
    }
    write(tmp_path / "model.safetensors", weights(1) | tensors)
    assert judged(tmp_path) == ([], "model.safetensors")


@pytest.mark.parametrize("fill", [-np.inf, np.finfo("f4").min, -1e30])
def test_a_mask_is_no_fault_and_gets_no_mark(tmp_path, fill):
    for step in STEPS:
        causal = np.triu(np.full((4, 4), fill, "f4"), 1)
        write(tmp_path / f"c_{step}.npz", weights(step) | {"attn.causal": causal})
    assert judged(tmp_path) == ([], "c_50.npz")
    assert not any(column.marks for column in history(tmp_path).columns)


def test_inf_in_every_save_is_no_mask(tmp_path):
    for step in STEPS:
        write(tmp_path / f"c_{step}.npz", {"w": normal(4, 4) * np.inf, "b": normal(4, seed=step)})
    assert judged(tmp_path) == ([("non_finite", "error", 10)], None)


@pytest.mark.parametrize(("count", "listed", "words"), [(4, 4, "do not exist"), (2, 1, "omits")])
def test_an_index_that_disagrees_with_its_shards(tmp_path, count, listed, words):
    for shard in (1, 2):
        write(tmp_path / f"model-0000{shard}-of-00002.safetensors", {f"w{shard}": normal(3)})
    shards = {f"w{n}": f"model-0000{n}-of-0000{count}.safetensors" for n in range(1, listed + 1)}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert judged(tmp_path) == ([("misleading_index", "warning", None)], None)
    assert words in check(tmp_path).findings[0].message
    assert list(open_checkpoint(tmp_path).shapes()) == ["w1", "w2"]


def test_a_loss_that_turns_nan_while_the_weights_stay_finite(split):
    import tensorflow as tf

    with tf.summary.create_file_writer(str(split)).as_default():
        for step in range(1, 51):
            tf.summary.scalar("loss", 1 / step if step < 36 else np.nan, step)
        tf.summary.flush()
    assert judged(split) == ([("loss", "warning", 36)], "model_30.npz")


def test_history_marks_nan_in_the_other_run(split, tmp_path_factory, capsys):
    other = tmp_path_factory.mktemp("other")
    for step in STEPS:
        write(other / f"model_{step}.npz", with_nan(weights(step)) if step > 40 else weights(step))
    status("history", split, "--against", other, "--json")
    columns = json.loads(capsys.readouterr().out)["columns"]
    assert [column["marks"] for column in columns] == [{}] * 4 + [{"0": "nan"}]


@pytest.mark.parametrize("name", ["checkpoint-15", "ckpt_15.pt"])
def test_a_dangling_newest_save_is_no_pass(trainer, name, capsys):
    (trainer / name).symlink_to(trainer / "unmounted")
    assert judged(trainer) == ([("unreadable", "warning", 15)], "checkpoint-10")
    assert status("check", trainer) == status("diff", trainer / "checkpoint-5", trainer) == 2
    assert f"{name} is a link to" in capsys.readouterr().err


class Refusing(LocalFileSystem):
    """A bucket that refuses to list whatever is called `secret`, or ends in 15."""

    protocol = "refusing"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("refusing://"))

    def ls(self, path, **options):
        if path.endswith(("secret", "15")):
            raise PermissionError(13, "Access Denied")
        return super().ls(path, **options)


@pytest.mark.parametrize("folder", ["secret", "checkpoint-15"])
def test_a_folder_that_may_not_be_listed_is_no_pass(trainer, folder, capsys):
    fsspec.register_implementation("refusing", Refusing, clobber=True)
    (trainer / folder).mkdir()
    age(trainer)
    assert status("check", f"refusing://{trainer}") == 2
    assert "Access Denied" in capsys.readouterr().out


def test_values_that_cannot_be_decoded_are_no_pass(tmp_path):
    header = json.dumps({"w": {"dtype": "F4", "shape": [4], "data_offsets": [0, 2]}}).encode()
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"ab")
    assert judged(tmp_path) == ([("unreadable", "warning", None)], None)
    assert status("check", tmp_path) == status("history", tmp_path) == 2


def test_a_history_of_nothing_readable_fails(split):
    def refuse(file, *_):
        raise CheckpointError(f"{file.path}: Permission denied")

    with ranges.observing(refuse):
        assert status("history", split) == 2


@pytest.mark.parametrize("words", [["check"], ["history"], ["history", "--metric", "first"]])
def test_each_byte_is_read_once(tmp_path, words):
    for step in range(1, 9):
        write(tmp_path / f"c_{step}.npz", {"w": normal(1500, 1000) + np.float32(step / 100)})
    age(tmp_path)
    sizes = []
    with ranges.observing(lambda file, size: sizes.append(size)):
        assert status(words[0], tmp_path, *words[1:]) == 0
    assert 1 <= sum(sizes) / sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.05


def test_filters_and_steps_narrow_before_anything_is_read(tmp_path, capsys):
    for step in STEPS:
        write(tmp_path / f"c_{step}.safetensors", weights(step) | {"large": normal(500, 500)})
    sizes = []
    with ranges.observing(lambda file, size: sizes.append(size)):
        status("history", tmp_path, "--include", "bias", "--steps", "20:40", "--json")
    answer = json.loads(capsys.readouterr().out)
    assert [column["step"] for column in answer["columns"]] == [20, 30, 40]
    assert sum(sizes) < 50_000
    assert answer["verdict"].startswith("Only part of the run was read")
    assert answer["resume"]["resume_from"] is None
