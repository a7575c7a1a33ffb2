# @package _global_
# Spheres with as many parameters as documents of rank 1, 3 and 4. Choose the data with data=.
defaults:
  - override /model: jose
hydra:
  sweeper:
    params:
      model.dim: 100,300,400
