# @package _global_
# The sphere, tuned for words alone.
defaults:
  - override /manifold: sphere

model:
  name: jose_words
  with_documents: false
  objective: hinge
  relative_margin: 0.2
  negatives_from: contexts
optimizer:
  lr: 0.05
train:
  window: 5
  negatives: 3
  subsample: 5.0e-5
