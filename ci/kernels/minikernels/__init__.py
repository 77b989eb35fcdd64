"""Three inference kernels with two back ends: the package that this repository's plan tests.

conv2d: Convolves [batch, y, x, in] with [y, x, in, out], at stride 1 and without padding.
matmul: Multiplies [batch, rows, inner] by [inner, columns].
attention: Scaled dot-product attention; each argument is [batch, tokens, features].
"""

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
