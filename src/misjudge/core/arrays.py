"""The kinds of numpy array that the columns of a data set are held in."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# For each row, the number of its value or group.
Codes = NDArray[np.intp]
# The numbers of some rows.
Indices = NDArray[np.intp]
# Chooses rows: a mask, or their indices.
Index = Mask | Indices
