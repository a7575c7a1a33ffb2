# @package _global_
# Words as spherical Gaussians.
defaults:
  - override /manifold: gaussian

model:
  name: gaussian
  with_documents: false
  objective: hinge
  relative_margin: 1.0
  relative_document_margin: 1.0
  negatives_from: contexts
optimizer:
  name: adagrad
  lr: 4.0
train:
  window: 10
  negatives: 1
  subsample: 5.0e-5
