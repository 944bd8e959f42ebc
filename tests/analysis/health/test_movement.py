"""Runs whose weights move at a given pace, told apart by that alone."""

import numpy as np
import pytest

from tests.analysis.health.test_runs import judged, write
from tests.support.bundles import normal

SHAPES = {"fc.weight": (16, 16), "fc.bias": (16,), "out.weight": (4, 16), "out.bias": (4,)}


@pytest.fixture
def walk(tmp_path):
    """Saves a random walk. A pace is that of one interval, for all weights or by name."""

    def run(paces, more=lambda save: {}, decay=1, first_step=100):
        tensors = {name: normal(*shape) / 10 for name, shape in SHAPES.items()}
        for save, pace in enumerate([0, *paces]):
            for name, shape in SHAPES.items():
                size = pace[name] if isinstance(pace, dict) else pace
                tensors[name] = decay * tensors[name] + normal(*shape, seed=save + 1) * size / 10
            write(tmp_path / f"c_{first_step + 100 * save}.npz", tensors | more(save))
        return judged(tmp_path)

    return run


@pytest.mark.parametrize(
    ("paces", "step"),
    [
        ([0.01, 0.4, 0.01], 300),
        ([0.1, 0.1, 0.1, 0.9, 0.1], 500),
        ([0.1, 0.04, 0.01, 0.01, 0.01, 0.3], 700),
    ],
)
def test_a_spike_early_on_or_large_or_after_a_calm(walk, paces, step):
    assert walk(paces) == ([("update_spike", "warning", step)], f"c_{step - 100}.npz")


@pytest.mark.parametrize(
    "paces",
    [
        [0.3, 0.1, 0.01, 0.01, 0.001, 0.3],
        [0.3, 0.1, 0.01, 0.001, 0.0001],
        [dict.fromkeys(SHAPES, 0.1) | {"fc.weight": 0.001}, 0.1, 0.1],
    ],
)
def test_a_restart_a_decay_and_a_thaw_are_no_alarm(walk, paces):
    assert walk(paces)[0] == []


@pytest.mark.parametrize("paces", [[7, 1, 1], [0.001, 0.2, 0.3]])
def test_a_fast_or_a_slow_start_is_no_alarm(walk, paces):
    assert walk(paces, first_step=0)[0] == []


@pytest.mark.parametrize("decay", [1, 0.9])
def test_a_network_in_which_only_the_last_bias_still_learns(walk, decay):
    dead = dict.fromkeys(SHAPES, 1e-4) | {"out.bias": 0.1}
    assert walk([0.1, 0.1, dead, dead], decay=decay) == (
        [("dead_units", "warning", 300)],
        "c_200.npz",
    )


def test_a_network_in_which_only_a_single_bias_still_learns(walk):
    alarms, _ = walk([0.1, 0.1, 1e-4, 1e-4], lambda save: {"value.bias": np.float32([4 + save])})
    assert alarms == [("dead_units", "warning", 300)]


@pytest.mark.parametrize("name", ["center", "gate.expert_bias", "fc.weight_u"])
def test_a_buffer_that_outlasts_the_schedule_shows_no_dead_network(walk, name):
    found = walk([0.3, 0.1, 0.02, 0.001], lambda save: {name: 1 + normal(8, seed=save) / 10})
    assert found == ([], "c_500.npz")


def test_large_empty_buffers_are_no_blank_model(walk):
    caches = {f"attn.{name}_cache": np.zeros((2, 64, 8), "f4") for name in "kv"}
    assert walk([0.1], lambda save: caches) == ([], "c_200.npz")


def test_infinite_bounds_in_a_list_are_no_fault(walk):
    assert walk([0.1], lambda save: {"bounds.0": np.full(3, np.inf, "f4")}) == ([], "c_200.npz")


def moments(kept):
    """From the fourth save on, only `kept` of the 16 units have gradients."""

    def at(save):
        average = normal(16, seed=min(save, 3)) * 0.5 ** max(0, save - 3)
        average[:kept] = normal(16, seed=save)[:kept]
        return {"optimizer/fc/exp_avg": average, "optimizer/fc/max_exp_avg_sq": normal(16) ** 2}

    return at


def test_dead_units_under_amsgrad(walk):
    assert walk([0.1] * 5, moments(kept=2))[0] == [("dead_units", "warning", 400)]


def test_a_layer_frozen_by_zeroing_its_gradients_is_not_dead(walk):
    assert walk([0.1] * 5, moments(kept=0)) == ([], "c_600.npz")


@pytest.mark.parametrize("slot", ["exp_inf", "sum", "exp_avg_sq_row"])
def test_a_huge_gradient_under_other_optimizers(walk, slot):
    def state(save):
        return {f"optimizer/fc/{slot}": normal(4, seed=save) ** 2 * (1e6 if save > 2 else 1)}

    assert walk([0.1] * 4, state) == ([("moment_spike", "warning", 400)], "c_300.npz")


def test_buffers_that_follow_the_data_are_no_alarm(walk):
    def buffers(save):
        return {
            "vq.cluster_size": normal(8, seed=save) * (50 if save > 1 else 0.01),
            "batch_stats/norm/var": normal(8, seed=save) * (0.01 if save > 1 else 1),
            "fc.weight_fake_quant.scale": normal(16 if save else 1, seed=save),
            "losses": normal(save + 1, 2),
        }

    assert walk([0.1] * 3, buffers) == ([], "c_400.npz")


def test_an_idle_adapter_is_one_finding(walk):
    alarms, _ = walk([0, 0], lambda save: {"fc.lora_B.weight": np.zeros((16, 2), "f4")})
    assert alarms == [("idle_adapter", "warning", 300)]
