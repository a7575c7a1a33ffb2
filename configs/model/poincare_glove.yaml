# @package _global_
# GloVe in Poincaré's ball.
defaults:
  - override /manifold: poincare_ball

model:
  name: poincare_glove
  with_documents: false
  objective: weighted_squares
  similarity: cosh_squared
  sum_tables: true
optimizer:
  name: adagrad
  lr: 1.5
train:
  window: 10
