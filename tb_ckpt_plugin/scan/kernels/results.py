"""What the kernels give for each row of a stack, as structured dtypes."""

import numpy as np

#: The first five fields are over the finite values, and mean nothing if there are none.
MOMENTS = np.dtype(
    [(name, "f8") for name in ("min", "max", "mean", "std", "l2")]
    + [(name, "i8") for name in ("zeros", "nans", "infs", "first_non_finite")]
)
#: The fields of a `Difference`. `position` is that of the first largest difference. `cosine` means
#: nothing if a norm is zero, nor `max_abs` if no position is finite on both sides.
DIFFERENCES = np.dtype(
    [(name, "i8") for name in ("changed", "beyond", "non_finite")]
    + [(name, "f8") for name in ("l2_a", "l2_b", "l2_delta", "cosine", "max_abs")]
    + [(name, "i8") for name in ("a_has_non_finite", "b_has_non_finite", "position")]
)


def exact(dtype: np.dtype[np.void], *names: str) -> np.dtype[np.void]:
    """`dtype` with these fields as Python numbers, which keep integers past 2**53 exact."""
    return np.dtype(
        [(name, object if name in names else dtype[name]) for name in dtype.names or ()]
    )
