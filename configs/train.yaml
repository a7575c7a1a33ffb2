# Later entries win: the model's tuned values replace the schema's, an optimizer brings its own learning rate, and
# an experiment replaces them all.
defaults:
  - riemb_settings
  - data: docstrings
  - manifold: sphere
  - model: jose
  - optimizer: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

# riemb names its own folders, so Hydra makes none.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs
    subdir: .
  job:
    chdir: false
