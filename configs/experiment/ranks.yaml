# @package _global_
# Does the rank help? With -m, riemb/cli/ranks.py adds the grid, the learning rates and the spheres.
select: validation
task:
  validation: 0.2
optimizer:
  lr_after_sphere: ${optimizer.lr}
train:
  # A point with no sign starts from a sphere's vector, since a random start handicaps rank 1.
  sphere_share: 0.5
  evaluate_sphere: true
