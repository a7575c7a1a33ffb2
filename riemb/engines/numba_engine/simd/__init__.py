"""numba types and intrinsics for SIMD. They know nothing of manifolds or losses."""
