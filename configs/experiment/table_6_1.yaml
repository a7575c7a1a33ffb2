# @package _global_
# Senses on the spectahedron, from a random start. The thesis gives the loss (equation 6.7), d and r,
# and no other setting, so the rest were tuned for that start.
defaults:
  - override /model: spectahedron
  - override /data: wikipedia

model:
  dim: 200
  r1: 3
  similarity: bures
  objective: hinge
  relative_margin: 0.1
optimizer:
  lr: 0.12
train:
  sphere_epochs: 0
  window: 5
  negatives: 2
data:
  tokenizer: words
