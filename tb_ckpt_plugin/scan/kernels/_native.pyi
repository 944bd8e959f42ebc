"""`instruction_set` is a position in `instruction_sets()`. Values come with the code of their dtype
and a table, as `Source` in arithmetic.h describes. Each kernel writes its results to `out`, and
returns how many rows it declined."""

from tb_ckpt_plugin.model.dtypes import Array

#: A checksum of the C source that this was built from.
SOURCE_DIGEST: int

def instruction_sets() -> tuple[str, ...]: ...
def moments(instruction_set: int, values: Array, code: str, table: bytes, out: Array, /) -> int: ...
def differences(
    instruction_set: int,
    a: Array,
    code_a: str,
    table_a: bytes,
    b: Array,
    code_b: str,
    table_b: bytes,
    rtol: float,
    atol: float,
    out: Array,
    /,
) -> int: ...
def count_bins(
    instruction_set: int, values: Array, code: str, table: bytes, edges: Array, out: Array, /
) -> int: ...
def copy_matrix(matrix: Array, out: Array, /) -> None: ...
