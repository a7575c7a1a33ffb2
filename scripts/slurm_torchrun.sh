#!/usr/bin/env bash
# One run on 2 nodes of 4 GPUs. Arguments go to `riemb train`:
#   sbatch scripts/slurm_torchrun.sh data.path=corpus.txt model=grassmann output=runs/big
# Submit it with riemb's environment active. A requeued job resumes from its last checkpoint.
#SBATCH --job-name=riemb
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# torchrun passes SIGTERM on to the ranks, and gives them 30 seconds to save a checkpoint.
#SBATCH --signal=TERM@120
set -euo pipefail

first_node="$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)"
srun --kill-on-bad-exit=1 torchrun \
    --nnodes="$SLURM_NNODES" \
    --nproc-per-node=gpu \
    --rdzv-backend=c10d \
    --rdzv-id="$SLURM_JOB_ID" \
    --rdzv-endpoint="$first_node:$((20000 + SLURM_JOB_ID % 10000))" \
    -m riemb train "$@"
