"""Pickles that no honest program wrote, and some that old ones did."""

import pickle
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_ckpt_plugin import CheckpointError, limits, open_checkpoint
from tb_ckpt_plugin.formats.pytorch import pickles
from tests.formats.support.samples import settle


def opcodes(value) -> bytes:
    return pickle.dumps(value, 2)[2:-1]


def tensor(shape=(4,), strides=(1,), offset=0) -> bytes:
    """The instructions for a view of the four floats that `saved` stores."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x04tQ"
    numbers = opcodes(offset) + opcodes(shape) + opcodes(strides)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + numbers + b"\x89}tR"


@pytest.fixture
def saved(tmp_path):
    """Opens a file whose pickle has these instructions under "it", beside a sound tensor "w"."""

    def open_with(instructions: bytes):
        with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
            entries = b"Vit\n" + instructions + b"Vw\n" + tensor()
            archive.writestr("m/data.pkl", b"\x80\x02}(" + entries + b"u.")
            archive.writestr("m/data/0", np.arange(4, dtype="<f4").tobytes())
        settle(tmp_path)
        return open_checkpoint(tmp_path / "m.pt")

    return open_with


leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
plain = st.recursive(
    leaves,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@settings(max_examples=50, deadline=None, database=None)
@given(plain, st.integers(0, 5))
def test_plain_values_load_as_pickle_loads_them(value, protocol):
    data = pickle.dumps(value, protocol)
    assert pickles.load(data, "test", len(data)).value == value


def test_nothing_that_a_pickle_names_is_imported_or_called(saved, tmp_path, monkeypatch):
    (tmp_path / "named_by_a_pickle.py").write_text("def run(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    made = tmp_path / "made"
    checkpoint = saved(b"(cos\nmkdir\n" + opcodes((str(made),)) + b"Rcnamed_by_a_pickle\nrun\n)Rl")
    assert checkpoint["w"][...].tolist() == [0, 1, 2, 3]
    assert not made.exists()
    assert "named_by_a_pickle" not in sys.modules


@pytest.mark.parametrize(
    ("instructions", "key"),
    [
        (b"capp\nBox\n)\x81}Vheld\n" + tensor() + b"sb", "it/held"),
        (b"capp\nBox\n)\x81N}Vslot\n" + tensor() + b"s\x86b", "it/1/slot"),
        (b"capp\nPair\n(K\x01" + tensor() + b"t\x81", "it/1"),
        (b"capp\nOwnDict\n)RVheld\n" + tensor() + b"s", "it/held"),
        (b"capp\nOwnList\n)R" + tensor() + b"a", "it/0"),
        (b"ccollections\nOrderedDict\n](](Vold\n" + tensor() + b"ee\x85R", "it/old"),
        (b"}K\x01K\x02\x86" + tensor() + b"s", "it/[1, 2]"),
        (b"]r\x00\x01\x00\x00j\x00\x01\x00\x00a" + tensor() + b"a", "it/1"),
    ],
    ids=["object", "slots", "arguments", "dict", "list", "python 2", "tuple key", "cycle"],
)
def test_a_tensor_is_found_inside_any_container(saved, instructions, key):
    checkpoint = saved(instructions)
    assert checkpoint.shapes() == {key: (4,), "w": (4,)}
    assert checkpoint[key][...].tolist() == [0, 1, 2, 3]


def test_groups_that_fit_the_models_order_by_chance_are_not_believed(saved):
    model = b"Vmodel\n}(Va.w\n" + tensor((2,)) + b"Vb.w\n" + tensor((2,), offset=1) + b"u"
    slots = b"}Vexp_avg\n" + tensor((2,), (2,)) + b"s"
    state = b"Vstate\n}(K\x00" + slots + b"K\x01" + slots + b"uVparam_groups\n"
    for groups, owners in (([[0, 1]], ["it/model/a.w", "it/model/b.w"]), ([[0], [1]], [None] * 2)):
        optimizer = state + opcodes([{"params": group} for group in groups])
        checkpoint = saved(b"}(" + model + b"Vadam\n}(" + optimizer + b"uu")
        assert [v.slot_of for v in checkpoint if v.role == "optimizer"] == owners


def test_a_vocabulary_does_not_bury_the_settings_after_it(saved):
    details = saved(opcodes({"words": {str(n): n for n in range(5000)}, "lr": 0.5})).details
    assert details == {"it/words": "5,000 items", "it/lr": "0.5"}


def test_an_old_optimizer_counts_its_steps_in_plain_numbers(saved):
    assert saved(opcodes({"state": {1403: {"step": 70}}, "param_groups": []})).step == 70


def test_paths_that_spell_the_same_both_stay(saved):
    checkpoint = saved(b"}(K\x01" + tensor((1,)) + b"V1\n" + tensor((2,)) + b"u")
    assert list(checkpoint.shapes().values()) == [(1,), (2,), (4,)]


@pytest.mark.parametrize(
    ("instructions", "cause"),
    [
        (tensor((5,)), "too small"),
        (tensor(offset=-1), "impossible offset"),
        (tensor(strides=(-1,)), "strides are malformed"),
        (tensor((1 << 20, 1 << 20), (0, 0)), "repeats stored values"),
        (tensor((2,) * 30, (0,) * 29 + (1,)), "repeats stored values"),
        (tensor((1 << 60,), (0,)), "over the limit"),
        (tensor().replace(b"FloatStorage", b"QUInt4x2Storage"), "cannot be shown"),
    ],
)
def test_an_impossible_view_fails_alone(saved, instructions, cause):
    checkpoint = saved(instructions)
    assert checkpoint["w"][...].tolist() == [0, 1, 2, 3]
    with pytest.raises(CheckpointError, match=rf"m\.pt: it: .*{cause}"):
        checkpoint["it"].tensor.require_readable()


def test_many_repeating_views_share_one_allowance(saved):
    checkpoint = saved(b"(" + tensor((1 << 26,), (0,)) * 100 + b"l")
    readable = sum(variable.nbytes for variable in checkpoint if not variable.problem)
    assert 1 << 28 <= readable < 2 * limits.REPEATED_BYTES


@pytest.mark.parametrize(
    "instructions",
    [
        b"Nr\xff\xff\xff\x7f",
        b"})" + b"\x85" * 200_000 + b"Ns",
        b"})" + b"2\x86" * 200 + b"Ns",
        b"\x8b\x00\x40\x00\x00" + b"\x7f" * 0x4000,
    ],
    ids=["far memo position", "deep key", "exponential key", "huge integer"],
)
def test_what_would_exhaust_pythons_own_unpickler_is_harmless(saved, instructions):
    assert saved(instructions).shapes() == {"w": (4,)}


@pytest.mark.parametrize(
    ("instructions", "cause"),
    [
        (b"\x8e" + (1 << 50).to_bytes(8, "little"), "does not end"),
        (b")" + b"\x85" * 200_000, "nesting of its containers"),
        (b")" + b"2\x86" * 90, "number of objects"),
        (b"N0" * 600_000 + b"N", "a pickle's length"),
        (b"ctorch\nFloatStorage\n}b", "malformed pickle"),
    ],
    ids=["huge bytes", "deep", "exponential", "long", "state for a class"],
)
def test_a_pickle_past_a_limit_is_refused(saved, monkeypatch, instructions, cause):
    monkeypatch.setattr(limits, "PICKLE_STEPS", 250_000)
    with pytest.raises(CheckpointError, match=rf"m\.pt.*{cause}"):
        saved(instructions)


def test_a_tiny_compressed_file_gets_less_than_the_full_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m/data.pkl", b"N0" * 1_000_000 + b"N.")
    with pytest.raises(CheckpointError, match="a pickle's length is over the limit"):
        open_checkpoint(tmp_path / "m.pt")
