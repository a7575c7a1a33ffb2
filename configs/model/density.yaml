# @package _global_
# Words on the sphere, and then each document as a density of rank r2, for search.
defaults:
  - override /manifold: sphere

data:
  min_count: 1
model:
  name: density
  densities: true
  whitening: 0.5
  r2: 8
  objective: hinge
  relative_margin: 0.1
  relative_document_margin: 0.4
optimizer:
  lr: 0.06
train:
  window: 2
  negatives: 4
  subsample: 5.0e-5
