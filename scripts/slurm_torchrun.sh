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
#SBATCH --open-mode=append
# Slurm requeues after pre-emption or a node's failure, but not at the time limit. So it warns this
# script two minutes before, and the script stops the run and requeues itself.
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
set -euo pipefail

# In some releases of Slurm, srun does not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}"
# torchrun would kill its processes 30 seconds after a signal, though Slurm leaves them 120 to save.
# A torchrun that lacks this variable keeps its 30 seconds; that of torch 2.13 has it.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT="${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-105}"
first_node="$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)"

out_of_time=
stop_the_run() {
    out_of_time=1
    # scancel signals torchrun, which lets its processes save. Signalling srun is the last resort,
    # because it may kill them at once.
    scancel --signal=TERM "$SLURM_JOB_ID" || kill -TERM "$step" || true
}
trap stop_the_run USR1
# When pre-empted or cancelled, stay until the run has saved; Slurm signals it too.
trap : TERM

srun --kill-on-bad-exit=1 torchrun \
    --nnodes="$SLURM_NNODES" \
    --nproc-per-node=gpu \
    --rdzv-backend=c10d \
    --rdzv-id="$SLURM_JOB_ID" \
    --rdzv-endpoint="$first_node:$((20000 + SLURM_JOB_ID % 10000))" \
    -m riemb train "$@" &
step=$!

# A trapped signal ends `wait` early, so wait until srun is gone, and then ask for its status.
while kill -0 "$step" 2>/dev/null; do
    wait "$step" || true
done
status=0
wait "$step" || status=$?
if [ -n "$out_of_time" ] && [ "$status" -ne 0 ]; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
