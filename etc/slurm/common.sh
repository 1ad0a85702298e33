# shellcheck shell=sh
# Shared by prolog, epilog and healthcheck. They always exit 0: Slurm drains a node whose prolog or epilog fails.

# Slurm sets no search path. Its CUDA_VISIBLE_DEVICES would be read in CUDA's order, which is not Slurm's.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
unset CUDA_VISIBLE_DEVICES

# What the settings file may change, besides PATH.
DRAIN_ON='degraded failed'
HOLD_FOR=7d
WHOLE_NODE=no
DRIVER_GPUS=/proc/driver/nvidia/gpus

settings=${GPUPULSE_SLURM_SETTINGS:-/etc/default/gpupulse-slurm}
# shellcheck source=/dev/null
[ ! -r "$settings" ] || . "$settings"

say() {
    logger -t gpupulse-slurm -- "$*"
}

# Runs gpupulse. What it prints goes to $output, and its errors to the log.
ask() {
    output=$(gpupulse "$@" 2>&1)
    code=$?
    case $1:$code in
    *:0 | status:[123] | check:[123]) ;;
    *) say "gpupulse $*: $output" ;;
    esac
    return $code
}

# Holds or releases GPUs in the job's name.
hold() {
    ask pause --tag="slurm-$SLURM_JOB_ID" --for="$HOLD_FOR" "$@"
}

release() {
    ask resume --tag="slurm-$SLURM_JOB_ID"
}

# The job's GPUs by NVML's index, or nothing for all of them. Slurm's number N is NVML's index with AutoDetect=nvml,
# and /dev/nvidiaN with File=/dev/nvidia[0-7]. Nothing tells us which, so where the two differ, both GPUs count.
job_gpus() {
    [ "$WHOLE_NODE" = no ] || return 0
    gpus=$SLURM_JOB_GPUS
    index=0
    # The directories are named by bus address, which is NVML's order.
    for information in "$DRIVER_GPUS"/*/information; do
        minor=$(sed -n 's/^Device Minor:[[:space:]]*//p' "$information" 2>/dev/null)
        case ,$SLURM_JOB_GPUS, in *,"$minor",*) gpus=$gpus,$index ;; esac
        index=$((index + 1))
    done
    echo "$gpus"
}

# Drains the node if the report in $output ends in a verdict that calls for it.
drain_on_verdict() {
    verdict=$(printf '%s\n' "$output" | sed -n 's/^Verdict: //p' | tr -d '"')
    case ${verdict%%:*} in
    degraded | failed) ;;
    *) return ;;
    esac
    case " $DRAIN_ON " in
    *" ${verdict%%:*} "*) ;;
    *) return ;;
    esac
    # Whoever took the node out first keeps their reason.
    scontrol show node "$SLURMD_NODENAME" | grep -Eq '^ *State=[^ ]*(DRAIN|DOWN)' && return

    if error=$(scontrol update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="gpupulse: $verdict" 2>&1); then
        say "drained $SLURMD_NODENAME: $verdict"
    else
        say "cannot drain $SLURMD_NODENAME ($error): $verdict"
    fi
}
