# @package _global_
# The STS Benchmark, with every sentence a document.
defaults:
  - chapter_5
  - override /data: sts_benchmark

model:
  r1: 3
train:
  epochs: 1000
  window: 15
  negatives: 5
task:
  name: sts
hydra:
  sweeper:
    params:
      model.r1: 1,2,3,4
      model.r2: 1,2,3,4
