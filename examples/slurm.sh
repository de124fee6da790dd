#!/bin/bash
#SBATCH --nodes=4 --tasks-per-node=1 --cpus-per-task=16 --gpus-per-task=4
# Untested. The command runs on the head node alone, and Ray's launcher waits 30 s for the other nodes unless
# RAY_SYMMETRIC_RUN_CLUSTER_WAIT_TIMEOUT says otherwise.
export RAY_USAGE_STATS_ENABLED=0
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1):6379
srun --nodes "$SLURM_JOB_NUM_NODES" --ntasks "$SLURM_JOB_NUM_NODES" \
    ray symmetric-run --address "$head" --min-nodes "$SLURM_JOB_NUM_NODES" \
    --num-cpus "$SLURM_CPUS_PER_TASK" --num-gpus "$SLURM_GPUS_PER_TASK" -- \
    selfreport run papers/kaiser-enderby.toml --ray auto --workers 8 --gpus-per-worker 2 --out runs/belief
