# @package _global_
# Table 4.2 comes from the runs of Table 4.1.
defaults:
  - table_4_1
