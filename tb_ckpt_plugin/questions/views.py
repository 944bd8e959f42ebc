"""Which part of which tensor does the viewer show, and what are its values?"""

from typing import Literal

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.compare import views
from tb_ckpt_plugin.analysis.tensor.deltas import Delta
from tb_ckpt_plugin.analysis.tensor.planes import Plane
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import dtypes, selection, text
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.selection import Selection
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.views import Reshaped, Selected

_CELLS = 20_000
_CELL_CHARACTERS = 2_000


class TensorRef(Record, frozen=True):
    """One variable or, with the `_b` fields, a side of a pair cut to its overlap.

    `view_a` and `view_b` line the sides up first, and are spelled as in NumPy: `[:16].T`.
    With a `version`, the answer is `changed` once the checkpoint's files are others.
    """

    run: str
    checkpoint: str
    variable: str
    version: str | None = None
    derive: str | None = None
    run_b: str | None = None
    checkpoint_b: str | None = None
    version_b: str | None = None
    derive_b: str | None = None
    variable_b: str | None = None
    view_a: str = ""
    view_b: str = ""
    side: Literal["a", "b", "delta"] = "a"


class ViewRef(TensorRef, frozen=True):
    """Another shape and a NumPy selection, as typed. The shape applies first."""

    view_as: str = ""
    select: str = ""


class WindowRef(ViewRef, frozen=True):
    """The selection laid out in a plane, and a rectangle of that with its ends excluded.

    `rows` and `columns` each list up to two axes, outer first. Every other axis needs one index.
    """

    rows: Shape = ()
    columns: Shape = ()
    top: int = 0
    bottom: int | None = None
    left: int = 0
    right: int | None = None


class AxisRange(Record, frozen=True):
    """`count` indices from `start`. `fixed` means that the selection named a single index."""

    start: int
    step: int
    count: int
    fixed: bool


class Layout(Record, frozen=True):
    """`shape` is that after `view_as` and before `select`, and `selected_shape` that after."""

    shape: Shape
    selected_shape: Shape
    dtype: str
    axes: list[AxisRange]


class Cells(Record, frozen=True):
    """Exact values as text."""

    values: list[list[str]]


class Location(Record, frozen=True):
    """Null if the tensor has no such element."""

    index: Shape | None


def uncut_sides(a: Checkpoint, b: Checkpoint | None, ref: TensorRef) -> tuple[Tensor, ...]:
    """The one variable or, for a pair, A and B, each through its view."""
    variable = a[ref.variable]
    own = views.parse(ref.view_a, variable, a).of(variable.tensor)
    if b is None:
        return (own,)
    partner = b[variable.name if ref.variable_b is None else ref.variable_b]
    return own, views.parse(ref.view_b, partner, b).of(partner.tensor)


def sides(a: Checkpoint, b: Checkpoint | None, ref: TensorRef) -> tuple[Tensor, ...]:
    """As `uncut_sides`, with a pair cut to its overlap."""
    found = uncut_sides(a, b, ref)
    return found if b is None else views.overlapping(*found)


def side(tensors: tuple[Tensor, ...], ref: TensorRef, *, exact: bool = False) -> Tensor:
    if ref.side != "a" and len(tensors) < 2:
        raise BadRequest(f"the side {ref.side!r} needs a second checkpoint")
    shown = Delta(*tensors, exact=exact) if ref.side == "delta" else tensors[ref.side == "b"]
    shown.require_readable()
    return shown


def select(tensor: Tensor, ref: ViewRef) -> tuple[Tensor, Selection]:
    if shape := ref.view_as.strip():
        tensor = Reshaped(tensor, selection.parse_shape(shape, tensor.shape))
    return tensor, selection.resolve(selection.parse(ref.select), tensor.shape)


def window(tensor: Tensor, ref: WindowRef) -> tuple[Tensor, Plane]:
    """The window, and the plane that it is cut from."""
    tensor, chosen = select(tensor, ref)
    plane = Plane(Selected(tensor, chosen.ranges), ref.rows, ref.columns)
    height, width = map(range, plane.shape)
    return Selected(plane, (height[ref.top : ref.bottom], width[ref.left : ref.right])), plane


def layout(tensor: Tensor, ref: ViewRef) -> Layout:
    tensor, chosen = select(tensor, ref)
    axes = [
        AxisRange(a.start, a.step, len(a), i in chosen.fixed) for i, a in enumerate(chosen.ranges)
    ]
    return Layout(tensor.shape, chosen.shape, dtypes.label(tensor.dtype), axes)


def cells(shown: Tensor) -> Cells:
    limits.require(shown.size, _CELLS, "the number of cells")
    spelled = [
        f"{cell[:_CELL_CHARACTERS]}\N{HORIZONTAL ELLIPSIS}" if cell[_CELL_CHARACTERS:] else cell
        for cell in text.exact_text(shown.read_all())
    ]
    width = shown.shape[1] or 1
    return Cells([spelled[start : start + width] for start in range(0, len(spelled), width)])
