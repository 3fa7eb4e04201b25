# shellcheck shell=bash
# What the benchmarks in suite/ share. A comparison reads:
#
#     contender softhfi COMMAND...      ours first; each prints lines of FIGURE, VALUE and UNIT
#     contender shm COMMAND...
#     target '8 B latency' 1.15         the least lead over the best of the others
#     limit 'Pss' 10                    the most that a figure of ours may be
#     compare 'A title'
#
# and the benchmark ends with `conclude`.

tab=$'\t'
labels=() commands=() goals='' missed=0

# shellcheck disable=SC2034 # for those that source this
fabric=$BUILD_DIR/tests/bench/fabric mpi=$BUILD_DIR/tests/bench/mpi

skip() {
    echo "skipped: $*"
    exit 77
}

# Starts the benchmark again in a network of its own, where that is allowed.
isolate() {
    local unshare=(unshare --net)
    ((EUID == 0)) || unshare+=(--map-root-user)
    if [[ -n ${BENCH_ISOLATED:-} ]]; then
        ip link set lo up
    elif command -v ip >/dev/null && "${unshare[@]}" true 2>/dev/null; then
        BENCH_ISOLATED=1 exec "${unshare[@]}" "$0"
    fi
}

# Sets `mpirun` to Open MPI's, kept on loopback.
need_open_mpi() {
    [[ -x $mpi ]] || skip "needs Open MPI"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo UCX_NET_DEVICES=lo
    # shellcheck disable=SC2034 # for those that source this
    mpirun=$(command -v mpirun.openmpi) || skip "needs Open MPI"
}

# Prints the first CPU that we may use and the one after it, with a comma between.
two_cpus() {
    awk '/^Cpus_allowed_list/ { split($2, n, /[-,]/); print n[1] "," n[1] + 1 }' /proc/self/status
}

contender() {
    labels+=("$1")
    commands+=("$(printf '%q ' "${@:2}")")
}

target() { goals+="target$tab$1$tab$2"$'\n'; }
limit() { goals+="limit$tab$1$tab$2"$'\n'; }

# Contenders run in turn, so that a change in the machine's speed meets them all.
take_turns() {
    local round index
    for ((round = 1; round <= $1; round++)); do
        for index in "${!labels[@]}"; do
            timeout -k 2 120 bash -c "${commands[index]}" </dev/null |
                sed -n "/$tab/s|^|figure$tab$round$tab${labels[index]}$tab|p" ||
                { echo "bench: failed: ${commands[index]}" >&2 && return 1; }
        done
    done
}

# compare TITLE [ROUNDS]
compare() {
    local figures rounds=${2:-${ROUNDS:-9}}
    printf '\n%s\n' "$1"
    figures=$(take_turns "$rounds") &&
        awk -F "$tab" -f "$SOURCE_DIR/tests/bench/table.awk" <<<"$goals$figures" || missed=1
    labels=() commands=() goals=''
}

conclude() { exit "$missed"; }
