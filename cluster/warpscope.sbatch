#!/bin/bash
# Maps every GPU of a Slurm allocation, tests each node's health and the links between its GPUs, and then
# names the faulty cards and the outliers. The job fails if there is one.
#
#   sbatch --nodes=4 --ntasks=32 warpscope.sbatch [the map's options, such as --check h100 or --expect-gpus 8]
#
# WARPSCOPE is the binary, and REPORTS a new folder for the reports. Every node must see both.
#
#SBATCH --job-name=warpscope
#SBATCH --gpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=10
set -eo pipefail

# Under --export=NONE, the tasks would get none of the variables below, and no PATH.
export SLURM_EXPORT_ENV=ALL PATH
export WARPSCOPE=${WARPSCOPE:-$(command -v warpscope || echo "$SLURM_SUBMIT_DIR/warpscope")}
export REPORTS=${REPORTS:-warpscope-$SLURM_JOB_ID}
if ! command -v "$WARPSCOPE" >/dev/null; then
    echo "error: there is no warpscope to run at $WARPSCOPE. Put it there or on the PATH, or set WARPSCOPE." >&2
    exit 2
fi
# Reports from an earlier job would stand in for cards that are now dead.
if compgen -G "$REPORTS/*.json" >/dev/null; then
    echo "error: $REPORTS already holds reports." >&2
    exit 2
fi
mkdir -p "$REPORTS"

# Sorts the options. A GPU that hangs must leave time for the comparison, so there is always a time limit.
map=() load=() tolerance=() gpus=() timeout=(--timeout 3m)
while (($#)); do
    case $1 in
        --tolerance | --expect-gpus | --timeout | --for) set -- "$1=${2:-}" "${@:3}" ;;
    esac
    case $1 in
        --tolerance=*) tolerance=("$1") ;;
        --expect-gpus=*) gpus=("$1") ;;
        --timeout=*) timeout=("$1") ;;
        --for=*) load=("$1") ;;
        *) map+=("$1") ;;
    esac
    shift
done
if [[ " ${map[*]}" == *" --check"* ]]; then
    map+=("${tolerance[@]}")
fi

# A task that fails must not end the others, nor the comparison.
status=0
step() {
    srun --kill-on-bad-exit=0 --wait=0 "$@" ||
        { status=1; echo "error: a task failed. Its output is in $REPORTS." >&2; }
}

# Slurm shows each task one GPU, as device 0.
step --gpus-per-task=1 --output="$REPORTS/%N-%t.txt" \
    bash -c 'exec "$WARPSCOPE" --json "$REPORTS/{host}-$SLURM_PROCID-{uuid}.json" "$@"' warpscope "${timeout[@]}" "${map[@]}"

# A step must say how many GPUs its tasks get, so there is one for the nodes of each size.
declare -A nodes
while read -r size node; do
    nodes[$size]+=" $node"
done < <(srun --gpus-per-task=1 printenv SLURMD_NODENAME | sort | uniq -c)
for size in "${!nodes[@]}"; do
    read -ra list <<<"${nodes[$size]}"
    each_node=(--nodelist="$(IFS=, && echo "${list[*]}")" --nodes="${#list[@]}" --ntasks="${#list[@]}"
        --ntasks-per-node=1 --gpus-per-task="$size")
    step "${each_node[@]}" --output="$REPORTS/%N-health.txt" \
        "$WARPSCOPE" health --device all --json "$REPORTS/{host}-health.json" "${timeout[@]}" "${load[@]}"
    ((size > 1)) || continue
    # The local copy gives a figure even to GPUs that have no peer access.
    step "${each_node[@]}" --output="$REPORTS/%N-links.txt" \
        "$WARPSCOPE" copy --device all --json "$REPORTS/{host}-links.json" "${timeout[@]}" \
        --tests device_local_copy,device_to_device_memcpy_read_ce,device_to_device_memcpy_write_ce
done

# A failed task outranks the comparison's 2, which it may cause by leaving a card with no sibling.
"$WARPSCOPE" compare "$REPORTS" "${tolerance[@]}" "${gpus[@]}" || status=$((status ? status : $?))
exit "$status"
