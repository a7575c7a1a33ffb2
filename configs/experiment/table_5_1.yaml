# @package _global_
# Word similarity with long matrices.
defaults:
  - chapter_5
  - override /data: wikipedia

model:
  r2: 1
task:
  name: word_similarity
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
