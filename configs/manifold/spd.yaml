# @package _global_
manifold:
  name: spd
model:
  dim: null
  matrix_size: 14 # d = 105
