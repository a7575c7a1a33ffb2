"""Launches a kernel many times over, at little cost to the host.

`kernel[grid](...)` inspects every argument and looks the compiled kernel up on each call, which
takes longer than a small step takes on the GPU. Here that is done once.
"""

from collections.abc import Callable
from typing import Any

import triton
from torch import Tensor


class BoundKernel:
    """A kernel with its grid and all but its first few arguments, which must not be specialized.

    `examples` show the types of those first arguments. `options` go to Triton's compiler.
    """

    def __init__(
        self, kernel: Any, programs: int, examples: tuple, fixed: dict[str, Any], **options: Any
    ) -> None:
        # The launches below hold only addresses, so this keeps the tensors alive.
        self._fixed = tuple(fixed[name] for name in kernel.arg_names[len(examples) :])
        self._launch: Callable[..., Any]
        if triton.knobs.runtime.interpret:  # for stepping through a kernel in a debugger
            self._launch, self._rest = kernel[(programs,)], self._fixed
        else:
            # A product that is fused into the first shuffle of a sum makes the two halves of a
            # warp round differently, and then they disagree on which hinges are active.
            options |= {"grid": (programs,), "enable_fp_fusion": False}
            compiled = kernel.warmup(*examples, *self._fixed, **options)
            self._launch, self._rest = compiled[programs, 1, 1], _addresses(self._fixed)

    def __call__(self, *first: float) -> None:
        self._launch(*first, *self._rest)


def _addresses(value: Any) -> Any:
    """Triton asks the driver about a tensor at every launch, but takes an address as it is."""
    if isinstance(value, tuple):
        return tuple(map(_addresses, value))
    return value.data_ptr() if isinstance(value, Tensor) else value
