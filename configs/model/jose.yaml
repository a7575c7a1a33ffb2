# @package _global_
defaults:
  - override /manifold: sphere

model:
  name: jose
  r1: 1
  r2: 1
  objective: hinge
  relative_margin: 0.1
  relative_document_margin: 0.4
optimizer:
  lr: 0.06
train:
  window: 2
  negatives: 4
  subsample: 5.0e-5
