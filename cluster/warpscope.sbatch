#!/usr/bin/env bash
# Maps every GPU of a Slurm allocation, then names the outliers. The job fails if there is one.
#
#   sbatch --nodes=4 --ntasks=32 warpscope.sbatch [warpscope's options, such as --check h100]
#
# WARPSCOPE is the binary, and REPORTS a new folder for the reports. Every node must see both.
#
#SBATCH --job-name=warpscope
#SBATCH --gpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=10
set -euo pipefail

export WARPSCOPE=${WARPSCOPE:-warpscope}
export REPORTS=${REPORTS:-warpscope-$SLURM_JOB_ID}
# Reports from an earlier job would stand in for cards that are now dead.
if compgen -G "$REPORTS/*.json" >/dev/null; then
    echo "error: $REPORTS already holds reports." >&2
    exit 2
fi
mkdir -p "$REPORTS"

# Slurm shows each task one GPU, as device 0. A task that fails must not end the others, nor the comparison.
status=0
srun --gpus-per-task=1 --kill-on-bad-exit=0 --wait=0 --output="$REPORTS/%N-%t.txt" \
    bash -c 'exec "$WARPSCOPE" --json "$REPORTS/{host}-$SLURM_PROCID-{uuid}.json" "$@"' warpscope "$@" ||
    { status=1; echo "error: a task failed. Its output is in $REPORTS." >&2; }

"$WARPSCOPE" compare "$REPORTS"
exit "$status"
