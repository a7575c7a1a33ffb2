# @package _global_
# Doc2Vec's DBOW with word training, on the schedule that suits jose.
defaults:
  - override /manifold: euclidean

model:
  name: doc2vec
  objective: logistic
optimizer:
  lr: 0.025
train:
  window: 2
  negatives: 5
  subsample: 5.0e-5
