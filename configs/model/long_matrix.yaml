# @package _global_
defaults:
  - override /manifold: long_matrix

model:
  name: long_matrix
  r1: 1
  r2: 4
  objective: hinge
  relative_margin: 0.2
  relative_document_margin: 0.4
optimizer:
  lr: 0.04
train:
  window: 2
  subsample: 1.0e-4
