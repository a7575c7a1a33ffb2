# @package _global_
# For edges: the dot product of a vector for the child and one for the parent.
defaults:
  - override /manifold: euclidean

model:
  name: factorization
  dim: 32
  with_documents: false
  objective: edge_softmax
  score_scale: 1.0
optimizer:
  name: rmsprop
  lr: 0.3
  max_gradient_norm: 1000.0
train:
  epochs: 150
  negatives: 20
