from array import array

def read_rows(descriptor: int, offsets: array[int], out: memoryview, /) -> int:
    """Fill equal parts of `out` from the 64-bit `offsets`, and return how many were filled.

    It stops at the first read that fails or comes up short."""
