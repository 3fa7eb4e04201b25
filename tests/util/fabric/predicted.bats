#!/usr/bin/env bats
# What programs see in virtual time, on each MPI, and however they wait.
# shellcheck disable=SC2016,SC2154 # the inner shells expand their own, and common sets the rest

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_program predicted ompi4
}

# on_mpi NAME: what must hold on every MPI.
on_mpi() {
    use_program predicted "$1"
    predicts --compute none -- 2 ping_pong
    holds figures.json '.us > 0.9 and .us < 1.7 and .GBps > 10 and .GBps < 12.2'
    local digest
    digest=$(jq .digest result.json)
    for _ in 1 2 3; do
        predicts --compute none -- 2 ping_pong
        holds result.json ".digest == $digest and .caveats == []"
    done

    # A window's bytes cross the link, though the ranks could share memory.
    predicts --compute none -- 2 puts_a_megabyte
    holds figures.json '.us > 80 and .us < 120'
    predicts -- 4 shares_a_file
    predicts -- 2 sends_in_finalize
    predicts -- 2 waits_for_a_thread
    holds figures.json '.seconds >= 0.1'
    holds result.json '.caveats[0] | contains("rank 0 has threads that call MPI")'

    run -1 predicts -- 6 deadlocks
    has "$output" 'rank 0 waits in MPI_Recv for a message from rank 1 with tag 11
    It has not received a message from rank 1 with tag 12
  rank 1 waits in MPI_Send for rank 2 to receive its message with tag 13
  rank 2 waits in MPI_Wait for a message from any rank with tag 14'
    has "$output" 'rank 3 waits in MPI_Probe for a message from rank 5 with any tag
  rank 4 waits in MPI_Ssend for rank 5 to receive its message with tag 15
  rank 5 waits in MPI_Finalize'
    holds result.json '.outcome == "deadlock"
        and .deadlock[0].waits_for == [{operation: "receive", rank: 1, tag: 11}]'

    use_mpi "$1"
    local words cases
    for words in 'send match datatype collective window' thread; do
        read -ra cases <<<"$words"
        bounded softhfi predict -- "$mpirun" -n 3 "$checked" "${cases[@]}" >passed
        same "$(<passed)" "$("$checked" --list "${cases[@]}" | sed 's/^/ok /')"
    done
}

@test "Open MPI 4 gets modelled times and right results, and its deadlocks are named" {
    on_mpi ompi4
}

@test "Open MPI 5 gets modelled times and right results, and its deadlocks are named" {
    on_mpi ompi5
}

@test "MPICH gets modelled times and right results, and its deadlocks are named" {
    on_mpi mpich
}

@test "every clock gives modelled time, and sleeps and timeouts take it" {
    predicts --compute none -- 2 clocks
    holds result.json '.seconds > 1000 and .seconds < 1000.001 and .ranks[1].waiting > 999.99'
}

@test "a poll takes a poll's time, however many there are" {
    printf '%s\n' 'version = 1' 'software.poll = "80ns"' >host.toml
    predicts --compute none --host host.toml -- 2 polls
    holds figures.json '(.poll_ns - 80 | fabs) < 0.1 and .round_trip_us < 4'
}

@test "a timeout takes its own length, however far the other ranks sleep" {
    predicts --compute none -- 2 times_out
    holds figures.json '.seconds - 0.1 | fabs < 1e-6'
}

@test "a signal handler may read the clock" {
    predicts --compute none -- 1 takes_signals
    holds result.json '.seconds >= 0.05'
}

@test "C++'s futures keep modelled time, and so does a program whose error handler has thrown" {
    program=./cxx
    mpicxx.openmpi -std=c++20 "$SOURCE_DIR/tests/util/fabric/predicted_cxx.cpp" -o $program
    predicts --compute none -- 1
    holds figures.json '(.sleep_after_exception - 1000 | fabs) < 1e-6 and (.future - 0.02 | fabs) < 1e-6'
}

@test "a rank that waits for its own thread waits for as long as that takes" {
    for polls in 0 1; do
        predicts -- 1 loops_for_a_thread $polls
        holds figures.json '.seconds > 0.045 and .seconds < 2' # it computes for 0.05 s
        holds result.json '.caveats[0] | contains("rank 0 has threads")'
    done
    predicts --compute none -- 1 joins_a_sleeper
    holds figures.json '.seconds - 0.05 | fabs < 1e-5'
    run -125 predicts --record work -- 2 waits_for_a_thread
    has "$output" 'can be neither recorded nor replayed'
}

@test "a loop that polls for ever is a deadlock, and one that gives up is not" {
    predicts --compute none -- 2 polls_and_gives_up
    run -1 predicts --compute none -- 2 polls_for_ever
    has "$output" 'rank 0 polls in MPI_Iprobe for a message from rank 1 with tag 21
  rank 1 waits in MPI_Barrier'
}

# waits_outside OPTION... -- RANKS NAME: rank 0 goes on once rank 1 has acted, after about 1.03 ms.
waits_outside() {
    predicts --compute none "$@"
    holds figures.json '.ms > 1 and .ms < 1.15'
    local first
    first=$(<result.json)
    predicts --compute none "$@"
    same "$(<result.json)" "$first"
}

@test "a rank may wait on a pipe or for a file, and the run still repeats" {
    mkfifo pipe
    waits_outside -- 3 waits_on_a_pipe
    holds result.json '.caveats[0] | contains("rank 0 waited outside MPI")'
    waits_outside -- 3 waits_for_a_file
    holds result.json '.caveats == []'
}

@test "a rank may wait on a shared window, and the run still repeats" {
    waits_outside --ranks-per-host 2 -- 3 waits_on_a_window
}

@test "a loop that calls nothing stalls nobody, and is noted where it may not repeat" {
    predicts --ranks-per-host 2 -- 3 waits_on_a_window 1
    holds figures.json '.ms > 1'
    predicts --compute none --ranks-per-host 2 -- 3 waits_on_a_window 1
    holds result.json '.caveats | join("") | contains("rank 0 ran for long without a call of MPI")'
}

@test "threads that compute for a rank have a core each" {
    predicts -- 2 team_computes
    holds figures.json '.seconds > 0.049 and .seconds < 0.1' # four of 0.05 s
}

@test "hpcc verifies" {
    need hpcc
    cp "$SOURCE_DIR/tests/mpi/hpccinf.txt" .
    bounded softhfi predict -- "$mpirun" -n 4 hpcc
    hpcc_passed 4
    # Its own ping-pong sees the modelled link.
    awk -F = '$1 == "MaxPingPongBandwidth_GBytes" { found = $2 > 9 && $2 < 12.2 } END { exit !found }' \
        hpccoutf.txt
}

@test "LAMMPS gives the same thermodynamics as over Open MPI's shared memory" {
    need lmp
    local melt=(-n 4 lmp -in "$SOURCE_DIR/tests/mpi/melt.lammps" -screen none -log)
    bounded softhfi predict -- "$mpirun" "${melt[@]}" ours
    bounded "$mpirun" --mca pml ob1 --mca btl self,vader "${melt[@]}" theirs
    same "$(thermodynamics ours | wc -l)" 9
    same "$(thermodynamics ours)" "$(thermodynamics theirs)"
}
