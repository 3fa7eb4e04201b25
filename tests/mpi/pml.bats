#!/usr/bin/env bats
# Our PML for Open MPI 4: where it is selected, and what checked.bats does not ask of every MPI.
# shellcheck disable=SC2030,SC2031 # it does not see that a helper runs inside its test

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# selected COMMAND...: prints the PML that each rank of a job of `checked` reports having selected.
selected() {
    OMPI_MCA_pml_base_verbose=10 bounded "$@" "$checked" send.ready >log 2>&1 &&
        grep -oP 'select: component \K\w+(?= selected)' log | xargs
}

@test "it is selected in the Open MPI that it was built for, unless the user chooses" {
    use_mpi ompi4
    same "$(selected softhfi run -- "$mpirun" -n 2)" "softhfi softhfi"
    same "$(selected "$mpirun" -n 2 softhfi run --)" "softhfi softhfi"
    same "$(selected softhfi run -- "$mpirun" --mca pml softhfi -n 2)" "softhfi softhfi"
    same "$(selected softhfi run -- "$mpirun" --mca pml cm -n 2)" "cm cm"
    same "$(selected softhfi run -- env OMPI_MCA_pml=ob1 "$mpirun" -n 2)" "ob1 ob1"
}

@test "another Open MPI keeps the generic layer, and never loads it" {
    use_launcher ompi5
    cc "$SOURCE_DIR/tests/mpi/sleeper.c" -o sleeper -I"$conda/include" -L"$conda/lib" \
        -Wl,-rpath,"$conda/lib" -lmpi
    OMPI_MCA_pml_base_verbose=10 run -0 bounded softhfi run -- "$mpirun" -n 1 \
        env LD_DEBUG=files ./sleeper
    has "$output" "component cm selected"
    has "$output" libsofthfi-fi.so
    [[ $output != *mca_pml_softhfi* ]]
}

@test "ranks that selected different layers are told so" {
    use_mpi ompi4
    run ! bounded softhfi run -- "$mpirun" -n 1 env OMPI_MCA_pml=cm "$checked" send.ready : \
        -n 1 "$checked" send.ready
    ((status != 124))
    has "$output" "selected pml softhfi, but peer"
}

@test "the corners of MPI, with ranks that poll the provider directly" {
    use_mpi ompi4
    OMPI_MCA_mpi_yield_when_idle=0 passes 3 corner
    counters '.messages_received > 40000'
}

@test "the corners of MPI over udp, under MPI_THREAD_MULTIPLE" {
    use_mpi ompi4
    FI_SOFTHFI_WIRE=udp passes 2 corner -corner.communicators thread.claiming
    counters '.datagrams_sent > 0 and .messages_received > 40000'
}

@test "jobs spawn, connect and disconnect" {
    use_launcher ompi4
    run -0 --separate-stderr counted -- "$mpirun" -n 2 "$BUILD_DIR/tests/mpi/dynamic"
    same "$output" ok
    same "$(jq '[.endpoints[] | select(.counters.rendezvous_sent > 0)] | length' stats.json)" 5
    counters '.peers_failed == 0'
}

@test "a call that needs a dead rank fails, and the other ranks go on" {
    use_launcher ompi4
    for wire in shm udp; do
        run --separate-stderr bounded softhfi run --wire $wire -- \
            "$mpirun" --enable-recovery -n 8 "$BUILD_DIR/tests/mpi/doomed"
        same "${lines[*]}" "receive small_send large_send synchronous_send probe improbe survivor"
        # shellcheck disable=SC2154 # run sets it
        same "$(grep -c 'pml softhfi: process .* has failed' <<<"$stderr")" 6
    done
}
