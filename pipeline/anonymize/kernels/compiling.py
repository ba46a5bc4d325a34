"""The ways in which kernels are compiled."""

from typing import Any

from numba import extending, njit
from numba.extending import register_jitable

# Without the runtime (_nrt) arrays carry no reference counts, which would cost more than the
# arithmetic on small nodes.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = register_jitable(**OPTIONS)
inlined = register_jitable(**OPTIONS, forceinline=True)
# numba compiles a function again with each caller above it. A step that has one caller is pasted
# into it instead, which keeps the chain short and the first command quick.
pasted = njit(inline="always")
# An intrinsic is called without its first parameter, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
