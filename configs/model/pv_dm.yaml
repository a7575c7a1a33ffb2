# @package _global_
# Doc2Vec's distributed memory: CBOW with the document in the mean.
defaults:
  - override /manifold: euclidean

model:
  name: pv_dm
  objective: logistic
  pooled: true
  negatives_from: contexts
optimizer:
  lr: 0.05
train:
  window: 5
  negatives: 5
  subsample: 1.0e-4
