"""Damaged files give the right values or an error that names the file, and nothing else."""

import pytest

from tb_ckpt_plugin import limits
from tests.formats.support.mutations import MUTATED, check_round

ROUNDS = 20


@pytest.mark.parametrize("name", MUTATED)
def test_mutated_files_are_read_or_refused(written, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "HDF5_SECONDS", 2.0)
    outcomes = [check_round(name, written(name), tmp_path / str(n), n) for n in range(ROUNDS)]
    assert any(outcome.errors for outcome in outcomes), "no mutation met the parser"
