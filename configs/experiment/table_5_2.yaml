# @package _global_
# Spectral clustering on 20 Newsgroups.
defaults:
  - chapter_5
  - override /data: 20news

model:
  r2: 6
task:
  name: spectral_clustering
  gamma: 0.001
hydra:
  sweeper:
    params:
      model.r2: 1,2,3,4,5,6
