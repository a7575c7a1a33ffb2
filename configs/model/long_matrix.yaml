# @package _global_
defaults:
  - override /manifold: long_matrix

model:
  name: long_matrix
  r1: 1
  r2: 4
  objective: joint_hinge
  relative_margin: 0.1
  relative_document_margin: 0.5
optimizer:
  lr: 0.04
train:
  window: 2
  negatives: 4
  subsample: 5.0e-5
