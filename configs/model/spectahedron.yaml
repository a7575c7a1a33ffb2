# @package _global_
defaults:
  - override /manifold: spectahedron

model:
  name: spectahedron
  r1: 3
  r2: 4
  with_documents: false
  objective: hinge
  relative_margin: 0.14
  relative_document_margin: 0.3
  negatives_from: contexts
optimizer:
  lr: 0.08
train:
  window: 8
  negatives: 1
  subsample: 5.0e-5
