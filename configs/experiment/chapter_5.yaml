# @package _global_
# The thesis's long-matrix recipe: as in chapter 4, for 35 epochs and with r1 <= r2.
defaults:
  - chapter_4
  - override /model: long_matrix

train:
  epochs: 35
triangular: true
