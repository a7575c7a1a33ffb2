# @package _global_
# doc2vec, with TF-IDF and the averages and SIF of its word vectors. Choose the data with data=.
defaults:
  - override /model: doc2vec

task:
  baselines: true
data:
  tokenizer: words
