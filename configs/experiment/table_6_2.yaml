# @package _global_
# As for Table 6.1, with five senses.
defaults:
  - table_6_1

model:
  dim: 300
  r1: 5
