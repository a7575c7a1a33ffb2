# @package _global_
# Table 4.8 comes from the runs of Table 4.7.
defaults:
  - table_4_7
