import numpy as np
import pytest

from tb_ckpt_plugin import find_runs
from tb_ckpt_plugin.questions.runs import CheckpointRef, relatives
from tb_ckpt_plugin.workspace.catalog import Run


@pytest.fixture
def lineup(tmp_path_factory):
    """The default comparison for one checkpoint. A run is its steps, its size and its series."""

    def of(run, step, **runs):
        logdir = tmp_path_factory.mktemp("runs")
        for name, (steps, size, series) in runs.items():
            (logdir / name).mkdir()
            for each in steps:
                np.savez(logdir / name / f"{series}-{each}.npz", w=np.zeros(100 * size))
        listed = [Run(name, found, {}) for name, found in find_runs(logdir).items()]
        answer = relatives(listed, CheckpointRef(run, f"c-{step}.npz"))
        return [f"{ref.run}/{ref.checkpoint.removesuffix('.npz')}" for ref in answer.lineup]

    return of


def test_by_default_the_inspected_checkpoint_meets_the_newest_of_another_run(lineup):
    runs = {"a": ((1, 2), 1, "c"), "b": ((1, 5), 1, "c"), "c": ((7,), 1, "c")}
    assert lineup("a", 2, **runs) == ["a/c-2", "b/c-5"]
    assert lineup("c", 7, **runs) == ["a/c-2", "c/c-7"]


def test_the_default_partner_is_likely_to_be_the_same_model(lineup):
    def sized(size, series="c"):
        return (1, 2), size, series

    assert lineup("a", 2, a=sized(268), larger=sized(548), tuned=sized(267))[1] == "tuned/c-2"
    assert lineup("a", 2, a=sized(268), tiny=sized(1), with_adam=sized(804))[1] == "with_adam/c-2"
    assert lineup("a", 2, a=sized(268), stranger=sized(548, "net")) == ["a/c-1", "a/c-2"]


def test_a_lone_run_compares_neighbouring_steps(lineup):
    assert lineup("a", 3, a=((1, 2, 3), 1, "c")) == ["a/c-2", "a/c-3"]
    assert lineup("a", 1, a=((1, 2, 3), 1, "c")) == ["a/c-1", "a/c-2"]
    assert lineup("a", 1, a=((1,), 1, "c")) == ["a/c-1"]
