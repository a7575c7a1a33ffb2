# @package _global_
defaults:
  - override /manifold: sphere

model:
  name: jose
  r1: 1
  r2: 1
  objective: hinge
  relative_margin: 0.2
  relative_document_margin: 0.4
optimizer:
  lr: 0.04
train:
  window: 2
  subsample: 1.0e-4
