# @package _global_
# jose_words, with up to r1 senses for a word.
defaults:
  - override /manifold: senses

model:
  name: senses
  r1: 3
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
