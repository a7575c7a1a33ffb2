# @package _global_
# Classification and Riemannian k-means on 20 Newsgroups: Tables 4.3 to 4.6.
defaults:
  - chapter_4
  - override /data: 20news

model:
  r1: 3
  r2: 3
task:
  name: classification+clustering
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
