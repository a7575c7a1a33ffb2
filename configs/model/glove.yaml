# @package _global_
# GloVe.
defaults:
  - override /manifold: biased

model:
  name: glove
  with_documents: false
  objective: weighted_squares
  sum_tables: true
optimizer:
  name: adagrad
  lr: 2.0
train:
  window: 10
