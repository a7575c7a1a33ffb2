# @package _global_
# Sentiment on IMDB with the kernel tr(XX'YY'); its best cell is Table 4.8's.
defaults:
  - chapter_4
  - override /data: imdb

model:
  r2: 1
task:
  name: sentiment
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
