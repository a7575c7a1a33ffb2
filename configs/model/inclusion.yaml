# @package _global_
# For edges: each node is a soft subspace that lies within its ancestors.
defaults:
  - override /manifold: soft_subspaces

model:
  name: inclusion
  dim: 8
  with_documents: false
  objective: edge_softmax
  score_scale: 100.0
optimizer:
  name: rmsprop
  lr: 0.1
  max_gradient_norm: 1000.0
train:
  epochs: 150
  negatives: 20
