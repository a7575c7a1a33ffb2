# @package _global_
# Table 4.4 comes from the runs of Table 4.3.
defaults:
  - table_4_3
