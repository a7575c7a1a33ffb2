"""The polar factor by matrix products alone, for the fused kernels.

Start from X = M / ‖M‖_F and repeat X ← X (a I + b XᵀX). This keeps X's singular vectors and
drives its singular values to 1. Each step is Newton-Schulz, scaled to be the best cubic for the
range that the singular values are known to lie in (Chen and Chow, 2014).

Singular values below `_SMALLEST` end between 0 and 1, so the result is always finite.
"""

_SMALLEST = 1e-3
# Rounding may leave a singular value just above 1, where an exact fit would flip its sign.
_SLACK = 1.01


def _steps() -> tuple[tuple[float, float], ...]:
    steps = []
    low = _SMALLEST
    while low < 1 - 1e-7:
        high = _SLACK if low < 0.9 else 1.0
        scale = (3 / (low * low + low * high + high * high)) ** 0.5
        linear, cubic = 1.5 * scale, -0.5 * scale**3
        steps.append((linear, cubic))
        low = linear * low + cubic * low**3
    return tuple(steps)


# The (a, b) of each step.
POLAR_STEPS = _steps()
