# @package _global_
# The thesis's Grassmann recipe: the joint hinge with JoSE's settings, for 10 epochs.
defaults:
  - override /model: grassmann

model:
  objective: joint_hinge
  margin: 0.15
optimizer:
  lr: 0.04
  lr_after_sphere: 0.01
train:
  epochs: 10
  sphere_epochs: 0
  # If you ask for epochs on the sphere: many epochs of this recipe classify better from random columns.
  added_columns: random
  window: 5
  negatives: 2
  subsample: 1.0e-3
data:
  tokenizer: words
