"""How images are referred to. An image's row is its place among its dataset's sorted paths."""

import numpy as np
from numpy.typing import NDArray

Subset = NDArray[np.bool_]
"""A set of images: a flag for each of the dataset's."""

Rows = NDArray[np.intp]
"""A list of images, where their order or their pairing matters."""
