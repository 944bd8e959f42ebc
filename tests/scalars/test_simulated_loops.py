"""Thousands of hand-written loops are possible. Where the evidence is weak, none is placed."""

import collections
import random
from types import SimpleNamespace

import numpy as np
import pytest

from tb_ckpt_plugin.scalars.beside import put_beside
from tb_ckpt_plugin.scalars.event_files import EventFile, Points
from tb_ckpt_plugin.scalars.logs import join
from tb_ckpt_plugin.scalars.saves import SaveCounters


def simulate(seed):
    """A loop with random habits: its log, its saves, and each tag's value at each save."""
    pick = random.Random(seed)
    habits = SimpleNamespace(
        batches=pick.choice([17, 32, 50, 100, 391]),
        epochs=pick.randint(4, 12),
        step_from=pick.randint(0, 1),
        logged_epoch_from=pick.randint(0, 1),
        saved_epoch_from=pick.randint(0, 1),
        log_every=pick.choice([1, 1, 1, 10, None]),
        validate_by=pick.choice(["epoch", "epoch", "step", None]),
        save=pick.choice(["epoch", "epoch", "second epoch", "best", "step", "step"]),
        stores_step=pick.random() < 0.5,
        is_interrupted=pick.random() < 0.4,
        keeps=pick.choice([None, None, 3]),
        has_dates=pick.random() < 0.5,
        save_seconds=pick.choice([0.3, 3]),
    )
    if habits.save == "best" or not habits.log_every:
        habits.validate_by = habits.validate_by or "epoch"
    save_every = pick.choice([20, 25, 40])
    total = habits.batches * habits.epochs
    total -= pick.randrange(habits.batches) if habits.is_interrupted else 0
    rows, saves, expected = collections.defaultdict(list), [], collections.defaultdict(dict)
    now, best = 1e9, np.inf

    def log(tag, step, value):
        rows[tag].append((step, value, now + 1e-4 * len(rows) * (tag != "loss")))

    for done in range(1, total + 1):
        # Early steps are slow, and so is every tenth, which prints.
        now += 0.1 * pick.lognormvariate(0, 0.2) * (1 + 5 / done) + 0.1 * (done % 10 == 1)
        step, (epochs, rest) = done - 1 + habits.step_from, divmod(done, habits.batches)
        if habits.log_every and step % habits.log_every == 0:
            log("loss", step, pick.random())
        is_best = False
        if rest == 0 and habits.validate_by:
            now += 0.5
            value = 1 / epochs + pick.random() * 0.3
            by_epoch = epochs - 1 + habits.logged_epoch_from
            log("val_loss", by_epoch if habits.validate_by == "epoch" else step, value)
            is_best, best = value < best, min(best, value)
        if {
            "epoch": rest == 0,
            "second epoch": rest == 0 and epochs % 2 == 0,
            "best": is_best,
            "step": done % save_every == 0,
        }[habits.save]:
            now += habits.save_seconds
            epoch = None if habits.save == "step" else epochs - 1 + habits.saved_epoch_from
            number, stored = done if epoch is None else epoch, done if habits.stores_step else None
            checkpoint = SimpleNamespace(
                name=f"ckpt_{number}",
                version=f"{seed}/{number}",
                series="ckpt",
                step=stored or number,
                epoch=epoch,
                modified=now if habits.has_dates else 2e9,
            )
            saves.append(SaveCounters(checkpoint, number, stored))
            for tag, points in rows.items():
                expected[tag][checkpoint.name] = points[-1][1]
    scalars = {tag: Points(*np.array(points).T) for tag, points in rows.items()}
    return habits, join([(".", EventFile(None, scalars))]), saves[-(habits.keeps or 0) :], expected


def outcomes(seeds):
    for seed in seeds:
        habits, logs, saves, expected = simulate(seed)
        for tag, curve in logs[0].curves.items():
            placed = put_beside([curve], logs, saves)
            missed = [n for n, v in placed.values.items() if expected[tag].get(n) != v.value]
            if not missed:
                outcome = "right" if placed.values else "none"
            elif all(name == f"ckpt_{placed.values[name].step}" for name in missed):
                # Where nothing shows that the two count differently, equal numbers are matched.
                outcome = "same number"
            else:
                outcome = "wrong"
            yield outcome, (seed, tag, placed.placement.reason, habits)


@pytest.mark.parametrize("seed", [67, 153, 227, 362, 602, 913, 1976, 3320])
def test_misleading_signs_give_no_wrong_value(seed):
    assert {outcome for outcome, _ in outcomes([seed])} <= {"right", "none"}


def test_most_loops_are_placed_and_hardly_any_wrongly():
    found = list(outcomes(range(250)))
    # An interrupted log may divide evenly by the saves, or old saves be deleted down to epoch 1.
    wrong = [case for outcome, case in found if outcome == "wrong"]
    assert len(wrong) < 0.01 * len(found), wrong
    assert sum(outcome == "right" for outcome, _ in found) > 0.85 * len(found)
