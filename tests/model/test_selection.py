import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError
from tb_ckpt_plugin.model.selection import parse, parse_shape, resolve


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("[0:5, :]", np.s_[0:5, :]),
        ("0:5,:", np.s_[0:5, :]),
        ("  [ 0 : 5 ,\t: ]\n", np.s_[0:5, :]),
        ("(0:5, :)", np.s_[0:5, :]),
        ("..., -1", np.s_[..., -1]),
        ("\N{HORIZONTAL ELLIPSIS}, \N{MINUS SIGN}1", np.s_[..., -1]),
        ("\uff3b\uff10\uff1a\uff15\uff0c\uff1a\uff3d", np.s_[0:5, :]),
        ("007:010, ::-2,", np.s_[7:10, ::-2]),
        ("1_000:", np.s_[1000:,]),
        ("None, +3", np.s_[None, 3]),
        ("", ()),
        ("[]", ()),
    ],
)
def test_selections_as_people_type_them(text, index):
    assert parse(text) == index


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "1.5",
        "0][1",
        "[0][1]",
        "1+1",
        "True",
        "'x'",
        "[[1, 2]]",
        "0:5:1:2",
        "\0",
        "-" * 900 + "1",
        "print(1)",
        "0] # ",
        "1.0",
    ],
)
def test_anything_else_is_refused_unevaluated(text):
    with pytest.raises(CheckpointError, match="cannot read the selection"):
        parse(text)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (np.s_[4], "index 4 is out of range for axis 0 of length 4"),
        (np.s_[0, -4], "index -4 is out of range for axis 1 of length 3"),
        (np.s_[0, 0, 0], r"too many indices: 3 for shape \[4, 3\]"),
        (np.s_[::0], "step cannot be zero"),
        (np.s_[..., ...], "only one"),
        ([0, 1], "not list"),
        (True, "not bool"),
    ],
)
def test_a_bad_index_names_its_cause(index, cause):
    with pytest.raises(CheckpointError, match=cause):
        resolve(index, (4, 3))


def test_huge_bounds_and_steps_clip():
    assert resolve(parse(f"-{10**30}:{10**30}:{10**30}"), (4,)).ranges == (range(1),)


@pytest.mark.parametrize(
    "text", ["[4, -1, 3]", "4,2,3", "(4, 2, 3)", "4x2x3", "4 \u00d7 2 \u00d7 3", "4 2 3"]
)
def test_shapes_as_people_type_them(text):
    assert parse_shape(text, (8, 3)) == (4, 2, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("5, -1", r"cannot view \[8, 3\] \(24 elements\)"),
        ("-1, -1", "at most one"),
        ("0, -1", "cannot view"),
    ],
)
def test_a_bad_shape_names_its_cause(text, cause):
    with pytest.raises(CheckpointError, match=cause):
        parse_shape(text, (8, 3))
