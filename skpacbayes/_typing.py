"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a two-dimensional NumPy array, or a SciPy matrix in CSR format
Column: TypeAlias = Any  # an entry for each row: an array, or on Dask the `DaskColumn` of one
