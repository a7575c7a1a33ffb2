# @package _global_
# word2vec's CBOW.
defaults:
  - override /manifold: euclidean

model:
  name: cbow
  with_documents: false
  objective: logistic
  pooled: true
  negatives_from: contexts
optimizer:
  lr: 0.075
train:
  window: 5
  negatives: 5
  subsample: 1.0e-4
