# @package _global_
defaults:
  - override /manifold: grassmann

model:
  name: grassmann
  r1: 1
  r2: 3
  objective: hinge
  relative_margin: 0.07
  relative_document_margin: 0.35
optimizer:
  lr: 0.06
train:
  window: 1
  negatives: 4
  subsample: 5.0e-5
