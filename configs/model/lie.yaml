# @package _global_
# word2vec's skip-gram, with its usual settings.
defaults:
  - override /manifold: spd

model:
  name: lie
  with_documents: false
  objective: logistic
  negatives_from: contexts
optimizer:
  lr: 0.05
train:
  window: 5
  negatives: 5
  subsample: 1.0e-4
