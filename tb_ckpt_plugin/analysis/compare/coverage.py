"""What a comparison read, and what it did not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from tb_ckpt_plugin.analysis.compare.pairing import Pair, by_hand
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.errors import Unsupported
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.model.variable import Role


class LeftOut(Record, frozen=True):
    """What has no row. `by_role` and `by_filter` count pairs, `in_part` names the variables of
    which pairs by hand take only some, and `damage` says why a side may lack variables."""

    by_role: dict[Role, int]
    by_filter: int
    in_part: list[str]
    damage: list[str]


NOTHING = LeftOut({}, 0, [], [])


class Coverage(Record, frozen=True):
    """Counts of rows. Those `read` had every value compared, some perhaps only `as_bytes`.
    The values of the `unmatched` were not compared, for lack of a partner of that shape."""

    read: int
    as_bytes: int
    unmatched: int
    unreadable: int
    left_out: LeftOut


def left_out(
    a: Checkpoint,
    b: Checkpoint,
    kept: Sequence[Pair],
    dropped: Sequence[Pair],
    roles: Collection[Role],
) -> LeftOut:
    of_dropped = [[side.role for side in (pair.a, pair.b) if side] for pair in dropped]
    by_role = Counter(own[0] for own in of_dropped if not any(role in roles for role in own))
    damage = [
        f"{letter} is not whole: {problem}"
        for letter, side in (("A", a), ("B", b))
        # Damage that a variable carries is reported in its row, if that was asked for.
        if (problem := side.problem())
        and all(not v.problem or isinstance(v.problem, Unsupported) for v in side.variables)
    ]
    in_part = by_hand.partly_paired(kept)
    return LeftOut(dict(by_role), len(dropped) - by_role.total(), in_part, damage)


def coverage(rows: Sequence[Row], omitted: LeftOut) -> Coverage:
    unreadable = sum(row.problem is not None for row in rows)
    read = sum(row.status in ("identical", "close", "changed") for row in rows)
    as_bytes = sum(row.as_bytes for row in rows)
    return Coverage(read, as_bytes, len(rows) - read - unreadable, unreadable, omitted)
