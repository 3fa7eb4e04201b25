#!/usr/bin/env bats
# softhfi top and softhfi info --pid, on a running MPI job.
# shellcheck disable=SC2030,SC2031 # it does not see that a helper runs inside its test

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# start_job WIRE MODE [NAME]: starts tests/mpi/watched, and sets $ranks to the pids of its ranks.
start_job() {
    use_launcher ompi4
    rm -f go ready "${3:-watched}" # the last job's ranks may outlast their launcher
    cp "$BUILD_DIR/tests/mpi/watched" "${3:-watched}"
    timeout -k 10 300 softhfi run --wire "$1" -- env OMPI_MCA_btl=self \
        "$mpirun" -n 2 "./${3:-watched}" "$2" </dev/null >ready 3>&- &
    job=$!
    eventually test -s ready
    read -ra ranks <ready
}

# stop PID: returns once it has stopped.
stop() {
    kill -STOP "$1"
    eventually grep -q '^State:.T' "/proc/$1/status"
}

teardown() {
    [[ ${BATS_TEST_COMPLETED:-} || ! -e mismatch ]] || cat mismatch
    [[ ${job:-} ]] || return 0
    kill -CONT "${ranks[@]}" || true
    kill "$job"
    wait "$job" || true
    unset job ranks
}

# holds EXPRESSION COMMAND...: asserts a jq expression, which may use $a and $b for the ranks' pids.
holds() {
    "${@:2}" >seen.json || return
    jq -en --argjson a "${ranks[0]}" --argjson b "${ranks[1]}" \
        "def of(pid): .endpoints[] | select(.pid == pid); input | $1" seen.json >/dev/null && return
    echo "expected $1 in $(jq -c 'del(..|.counters?)' seen.json)" >mismatch
    return 1
}

# shellcheck disable=SC2016 # jq expands them
@test "top gives the rates and shares of small messages, and of large ones" {
    start_job shm small
    eventually holds 'of($a) | .rank == 0 and .command == "watched" and .rates.sent > 0 and
        (.rates.bytes_sent / .rates.sent | round) == 8 and .shares == {pio: 1, sdma: 0, tid: 0} and
        (.rates.bytes_received / .rates.received | round) == 8' softhfi top --json --interval 0.2
    teardown
    start_job shm large
    eventually holds '(of($a) | .shares.sdma > 0.99 and .shares.pio < 0.01 and
            (.rates.bytes_sent / .rates.sent / 1048576 * 10 | round) == 10) and
        (of($b) | .shares.tid > 0.99 and .rates.bytes_received > 1048576)' softhfi top --json
    moving_in_both() {
        softhfi top --count 2 --interval 0.2 >tables &&
            same "$(grep -cE "^ *${ranks[0]} +0 watched .* 100% " tables)" 2
    }
    eventually moving_in_both
    same "$(grep -cE 'PID +RANK +COMMAND .* SDMA ' tables)" 2
}

@test "on a terminal, top draws over its last table, and no more than fits" {
    need script
    start_job shm asleep
    # shellcheck disable=SC2016 # the terminal's shell expands it
    SHELL=/bin/sh bounded script -qc 'echo $$ >pid; stty rows 3 cols 20; exec softhfi top' \
        /dev/null >screens 3>&- &
    drawn_twice() { (($(grep -cE '^and [0-9]+ more' screens) >= 2)); }
    eventually drawn_twice
    kill "$(<pid)"
    wait $! || true
    same "$(head -n 4 screens | grep -cE $'^\e\\[H\e\\[2J.{20}\r$')" 2
}

# shellcheck disable=SC2016
@test "top shows resends on a lossy wire" {
    export FI_SOFTHFI_FAULTS=drop=0.1
    start_job udp small
    eventually holds 'of($a).rates.resends > 0' softhfi top --json --interval 0.2
}

# shellcheck disable=SC2016
@test "top shows a sender's stalls when its peer stops" {
    for wire in shm udp; do
        start_job "$wire" flood
        stop "${ranks[1]}"
        touch go
        eventually holds 'of($a) | .rates.credit_stalls > 0 and .rates.sent == 0 and
            .depths.pending == 1' softhfi top --json --interval 0.2
        teardown
    done
}

# shellcheck disable=SC2016
@test "info --pid lists what each rank of a deadlock waits for" {
    for wire in shm udp; do
        start_job "$wire" stuck
        # Open MPI puts its tag in the low bits of libfabric's.
        eventually holds '.pid == $a and .rank == 0 and (.endpoints[0] |
            (.peers[] | select(.index == 1)) as $peer |
            ($peer | .state == "connected" and .unexpected == 1 and .wire == "'"$wire"'") and
            ([.posted[] | [.peer, .tag[-4:], .bytes]] == [[$peer.address, "0aaa", 40]]) and
            ([.unexpected[] | [.peer, .tag[-4:], .bytes]] == [[$peer.address, "0bbb", 1048576]]))' \
            softhfi info --pid "${ranks[0]}" --json
        holds '[.endpoints[0].pending[] | [.operation, .tag[-4:], .bytes, .waits_for]] ==
            [["send", "0bbb", 1048576, "match"]]' softhfi info --pid "${ranks[1]}" --json
        holds 'of($a).depths | .posted == 1 and .unexpected == 1' softhfi top --json --interval 0.01
        run -0 softhfi info --pid "${ranks[0]}"
        has "$output" "Process ${ranks[0]} (watched), rank 0"
        grep -E '^ +127\.0\.0\.1:[0-9]+ #1 +0x[0-9a-f]{12}0aaa ' <<<"$output"
        teardown
    done
}

# shellcheck disable=SC2016
@test "info --pid of the launcher lists the whole job by rank, and names a rank that is stopped" {
    start_job shm stuck
    eventually holds '[.processes[] | [.rank, .pid]] == [[0, $a], [1, $b]] and .silent == [] and
        .processes[1].endpoints[0].pending[0].waits_for == "match"' \
        softhfi info --pid "$job" --json
    run -0 softhfi info --pid "$job"
    same "$(grep ^Process <<<"$output")" \
        "$(printf 'Process %s (watched), rank %s\n' "${ranks[0]}" 0 "${ranks[1]}" 1)"

    sleep 300 3>&- &
    run -1 softhfi info --pid $!
    kill $!
    has "$output" "has no SoftHFI endpoint"

    stop "${ranks[0]}"
    run -1 softhfi info --pid "$job"
    has "$output" "process ${ranks[0]} is stopped"
    has "$output" "Process ${ranks[1]} (watched), rank 1"
}

@test "--stats has the counters of ranks that were killed" {
    use_launcher ompi4
    counted -- "$mpirun" -n 2 "$BUILD_DIR/tests/mpi/watched" small >ready 3>&- &
    job=$!
    eventually test -s ready
    read -ra ranks <ready
    both_have_written() { (($(grep -cE '"tiny_sent":[0-9]{3}' stats.json) == 2)); }
    eventually both_have_written
    kill -KILL "${ranks[@]}"
    local status=0
    wait "$job" || status=$?
    unset job
    ((status != 0 && status != 125))
    same "$(jq -c '[.endpoints[].closed] | unique' stats.json)" '[false]'
    counters '.tiny_sent >= 200'
}

@test "info --pid lists a small send that keeps being refused, and none that went" {
    for wire in shm udp; do
        start_job "$wire" trickle
        stop "${ranks[1]}"
        touch go
        eventually holds '[.endpoints[0].pending[] | [.operation, .tag[-4:], .bytes, .waits_for]] ==
            [["send", "0ccc", 8, "room"]]' softhfi info --pid "${ranks[0]}" --json
        kill -CONT "${ranks[1]}"
        eventually holds '.endpoints[0].pending == []' softhfi info --pid "${ranks[0]}" --json
        teardown
    done
}

@test "a rank that computes answers, and long lists are cut but counted" {
    start_job shm asleep
    holds '.endpoints[0] | .depths.posted == 5000 and (.posted | length) == 1000 and
        .posted[0].peer == null' softhfi info --pid "${ranks[0]}" --json
    run -0 softhfi info --pid "${ranks[0]}"
    has "$output" "Posted receives: 5000, of which the first 1000"
}

# shellcheck disable=SC2016
@test "a stopped rank is named as such, and answers once it goes on" {
    start_job shm stuck
    stop "${ranks[1]}"
    holds 'any(.silent[]; .pid == $b and .stopped) and of($a).rank == 0' softhfi top --json
    run -1 softhfi info --pid "${ranks[1]}"
    has "$output" "is stopped"
    kill -CONT "${ranks[1]}"
    eventually holds '.rank == 1' softhfi info --pid "${ranks[1]}" --json
}

# shellcheck disable=SC2016
@test "a process's name stays text" {
    start_job shm stuck $'a"\e[2J\xff'
    holds 'of($a).command == "a\"\u001b[2J\ufffd"' softhfi top --json --interval 0.01
    run -0 softhfi top --interval 0.01
    has "$output" $'a"?[2J\xef\xbf\xbd'
}

@test "another user sees nothing of a job" {
    ((EUID == 0)) || skip "only root can be another user"
    start_job shm stuck
    exec {program}<"$(command -v softhfi)" # the build may be where that user cannot look
    local stranger=(setpriv --reuid=65534 --regid=65534 --clear-groups "/proc/self/fd/$program")
    holds '.endpoints == [] and .silent == []' "${stranger[@]}" top --json --interval 0.01
    run -1 "${stranger[@]}" info --pid "${ranks[0]}"
    has "$output" "has no SoftHFI endpoint"
}

@test "a process without an endpoint, and a wrong option, are named" {
    run -1 softhfi info --pid $$
    has "$output" "process $$ has no SoftHFI endpoint"
    run -1 softhfi info --pid 2147483647
    has "$output" "does not exist"
    for words in 'info --pid 0' 'info --pid x' 'top --interval 0' 'top --interval nan' 'top --count -1'; do
        # shellcheck disable=SC2086 # several words
        run -2 softhfi $words
    done
    softhfi info --json | jq -en 'input | .usable and (.host.CPUs | length > 0)'
}
