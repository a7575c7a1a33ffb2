# @package _global_
defaults:
  - override /manifold: spectahedron

model:
  name: spectahedron
  r1: 3
  r2: 4
  with_documents: false
  objective: hinge
  relative_margin: 0.1
  relative_document_margin: 0.3
  negatives_from: contexts
optimizer:
  lr: 0.12
train:
  window: 5
  negatives: 2
  subsample: 5.0e-5
