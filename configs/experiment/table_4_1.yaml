# @package _global_
# Word similarity on the Grassmannian; its best cell is Table 4.2's.
defaults:
  - chapter_4
  - override /data: wikipedia

model:
  r2: 4
task:
  name: word_similarity
hydra:
  sweeper:
    params:
      model.r2: 1,2,3,4
