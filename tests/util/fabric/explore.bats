#!/usr/bin/env bats
# softhfi predict --explore, on programs with hidden faults and on their correct twins.
# shellcheck disable=SC2154 # common sets them

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_program races ompi4
}

@test "each faulty program passes an ordinary run, and 100 seeds find its fault" {
    local name names
    mapfile -t names < <("$program" --list)
    ((${#names[@]} >= 12))
    predicts --compute none -- 3 "${names[@]}"
    for name in "${names[@]}"; do
        echo "$name"
        run -1 predicts --explore 100 -- 3 "$name"
        [[ $output == *'Deadlock after'* || $output == *'has a wrong result'* ]]
    done
}

@test "100 seeds blame no twin" {
    predicts --explore 100 -- 3 --twins
    has "$(<log)" 'No failure or deadlock under seeds 1 to 100.'
}

@test "the command that it prints replays the fault, whatever its words" {
    cp "$program" "it's a \$race"
    program="./it's a \$race"
    run -1 predicts --explore 100 --seed 20 --fabric switch:3 -- 3 wildcard_takes_anothers
    local found=${output%%Seed *} replay=${lines[-1]}
    has "$found" 'rank 0 waits in MPI_Recv for a message from rank 2 with tag 0'
    run -1 bounded sh -c "$replay"
    has "$output" "Deadlock after${found#*Deadlock after}"
}

@test "a command that starts no rank is not blamed on a seed" {
    run -125 softhfi predict --explore 3 -- false
    has "$output" 'before any rank had started'
}

@test "Open MPI 5 and MPICH are explored too" {
    local mpi
    for mpi in ompi5 mpich; do
        use_program races $mpi
        predicts --explore 6 -- 3 --twins
        run -1 predicts --explore 100 -- 3 head_to_head
        has "$output" 'rank 0 waits in MPI_Send for rank 1 to receive its message with tag 0'
    done
}
