# @package _global_
# For edges: Nickel and Kiela's points of the hyperbolic ball.
defaults:
  - override /manifold: hyperbolic_ball

model:
  name: poincare
  dim: 10
  with_documents: false
  objective: edge_softmax
  score_scale: 1.4
optimizer:
  name: rmsprop
  lr: 0.03
  max_gradient_norm: 1000.0
train:
  epochs: 900
  negatives: 20
