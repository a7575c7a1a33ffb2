# @package _global_
manifold:
  name: rotation
model:
  dim: null
  matrix_size: 15 # d = 105
