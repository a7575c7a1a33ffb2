# @package _global_
# Words as a mean and a covariance of rank r1.
defaults:
  - override /manifold: elliptical

model:
  name: elliptical
  with_documents: false
  r1: 3
  r2: 3
  objective: hinge
  relative_margin: 1.0
  relative_document_margin: 1.0
  negatives_from: contexts
optimizer:
  name: adagrad
  lr: 1.5
train:
  window: 5
  negatives: 1
  subsample: 5.0e-5
