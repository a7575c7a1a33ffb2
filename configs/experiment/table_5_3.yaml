# @package _global_
# Classification of 20 Newsgroups with long matrices.
defaults:
  - chapter_5
  - override /data: 20news

task:
  name: classification
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
