# @package _global_
# Classification of the movie reviews. The thesis took one random split; this takes ten.
defaults:
  - chapter_5
  - override /data: movie_reviews

model:
  r2: 3
task:
  name: classification
  repeats: 10
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
