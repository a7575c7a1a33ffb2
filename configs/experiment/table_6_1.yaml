# @package _global_
# Senses on the spectahedron. The thesis gives the loss (equation 6.7), d and r, and no other
# setting, so the rest are riemb's defaults.
defaults:
  - override /model: spectahedron
  - override /data: wikipedia

model:
  dim: 200
  r1: 3
  similarity: bures
  objective: hinge
