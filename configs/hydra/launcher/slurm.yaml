# Each cell is a Slurm job with one GPU. Pre-empted or out of time, it saves a checkpoint and is
# requeued. Add your site's settings, such as hydra.launcher.partition=gpu.
defaults:
  - submitit_slurm

name: riemb
gpus_per_node: 1
cpus_per_task: 8
mem_gb: 32
timeout_min: 240
signal_delay_s: 120
max_num_timeout: 20
additional_parameters:
  requeue: true
