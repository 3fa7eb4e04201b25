# Interrupts tpacf at known points, however fast it runs. A run is held before it counts, and an
# accelerator is stopped. That one is then given a piece of the first count, so the run cannot end.

launcher=() # a test may set it

# hold CHECKPOINT OPTION...: starts a run, which writes table.csv and errors, and returns once all
# its accelerators are up and idle. It is then reading the manifest of its checkpoint, `state`, from
# a pipe. CHECKPOINT is that of an earlier run over the same input.
# shellcheck disable=SC2016 # each rank expands them
hold() {
    manifest=$1/manifest
    shift
    rm -rf state rank-*.pid
    mkdir state
    mkfifo state/manifest
    bounded "${launcher[@]}" sh -c 'echo $$ >"rank-${OMPI_COMM_WORLD_RANK:-0}.pid"; exec "$@"' sh \
        tpacf "$@" --checkpoint state --verbose -o table.csv 2>errors 3>&- &
    held=$!
    exec {gate}<>state/manifest
    eventually reads_manifest
}

reads_manifest() {
    [[ -s rank-0.pid && $(find "/proc/$(<rank-0.pid)/fd" -lname '*/state/manifest') ]]
}

# accelerator_of RANK [THREADS]: its process.
accelerator_of() {
    pgrep -P "$(<"rank-$1.pid")" -f -- "--threads=${2:-}"
}

stop() {
    kill -STOP "$1"
    stopped=$1
    eventually has_stopped "$1"
}

has_stopped() {
    [[ $(ps -L -o state= -p "$1" | sort -u) == T ]]
}

release() {
    rm state/manifest
    cat "$manifest" >&"$gate"
    exec {gate}>&-
}

# Once the first counts are saved, every accelerator has been given a piece.
release_until_saved() {
    release
    eventually compgen -G 'state/*.counts'
}

# Gives the run's status. Any stopped accelerator has been killed or continued.
finish() {
    local process=$held
    held='' stopped=''
    wait "$process"
}

# For teardown, after a failure.
abandon() {
    [[ -n ${held:-} ]] || return 0
    kill -KILL "$(<rank-0.pid)" ${stopped:+"$stopped"} || true
    finish || cat errors
}
