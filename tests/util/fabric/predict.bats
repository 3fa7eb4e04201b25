#!/usr/bin/env bats
# The command softhfi predict: its results, its files, and what it refuses.
# shellcheck disable=SC2016,SC2154 # the inner shells expand their own, and common sets the rest

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_program predicted ompi4
}

digest() {
    jq -r '"\(.digest) \(.seconds)"' result.json
}

@test "it ends with the time, each rank's split and the busiest links, and JSON has the same" {
    predicts --fabric switch:3 -- 3 uneven_work 20
    grep -E '^Predicted time: [0-9.]+ ms' log
    grep -E '^ +rank +host +time +computing +software +waiting$' log
    grep -E '^ +2 +host2( +[0-9.]+ [mu]s){4}$' log
    grep -E '^ +host0 +switch0:1 +[0-9.]+%$' log
    holds result.json '.version == 1 and .outcome == "finished" and .caveats == []
        and [.ranks[].host] == ["host0", "host1", "host2"] and (.busiest | length) == 6
        and .seconds == ([.ranks[].seconds] | max)
        and all(.ranks[]; (.computing + .software + .waiting - .seconds | fabs) < 1e-9)'
    # The program computes for 20, 40 and 60 ms of CPU time, and the first two wait for the third.
    holds result.json '.seconds > 0.058 and .ranks[0].computing > 0.019
        and .ranks[0].waiting > 0.03 and .ranks[2].computing > 0.058'
}

@test "a profile's CPU speed scales the computing, and --compute none leaves it out" {
    printf '%s\n' 'version = 1' 'cpu.speed = 0.1' >slow.toml
    predicts --host slow.toml -- 2 uneven_work 10
    holds result.json '.ranks[1].computing > 0.19'
    predicts --compute none -- 2 uneven_work 10
    holds result.json '.seconds < 1e-4'
}

@test "a 4:1 tree slows an all-to-all by what its links allow" {
    local uplinks times=()
    for uplinks in 4 1; do
        printf '%s\n' 'version = 1' \
            "topology = { kind = 'fat-tree', hosts = 16, hosts_per_leaf = 4, uplinks = $uplinks }" \
            >tree.toml
        predicts --compute none --fabric tree.toml -- 16 all_to_all 1048576
        times+=("$(jq .us figures.json)")
    done
    # One uplink carries 4 times 12 messages, where a host's link carries 15.
    jq -en "${times[1]} / ${times[0]} / 3.2 - 1 | fabs < 0.15"
    holds result.json '.busiest[0] | (.from + .to | contains("spine")) and .load > 0.8'
}

@test "the ranks of a host share its link, and their own messages stay off it" {
    printf '%s\n' 'version = 1' 'local.rate = 100' >host.toml # so that the link is the limit
    predicts --compute none --host host.toml --fabric switch:2 --ranks-per-host 4 -- 8 all_to_all 262144
    holds result.json '[.ranks[].host] == ["host0", "host1" | ., ., ., .]'
    holds figures.json '.us / (16 * 262144 / 12400) | . > 1 and . < 1.2'
    predicts --compute none --fabric switch:2 --ranks-per-host 4 -- 4 all_to_all 262144
    holds result.json '.busiest == []'
}

@test "a run repeats exactly under load, on one core, and with a rank stopped" {
    predicts --compute none -- 4 uneven_work 100
    local expected
    expected=$(digest)
    timeout 120 sh -c 'while :; do :; done' 3>&- &
    server=$!
    predicts --compute none -- 4 uneven_work 30
    kill "$server"
    same "$(digest)" "$expected"

    (taskset -cp "$(taskset -cp $BASHPID | sed 's/.*[ ,-]//')" $BASHPID &&
        predicts --compute none -- 4 uneven_work 1)
    same "$(digest)" "$expected"

    rm hold
    predicts --compute none -- 4 uneven_work 100 3>&- &
    eventually test -e hold
    kill -STOP "$(<hold)"
    sleep 1
    kill -CONT "$(<hold)"
    wait $!
    same "$(digest)" "$expected"
}

@test "a recording replays exactly, whatever the program computes now, and on another fabric" {
    predicts --record work -- 3 uneven_work 20
    local measured expected
    measured=$(jq .seconds result.json)
    predicts --compute work -- 3 uneven_work 0
    holds result.json ".seconds / $measured - 1 | fabs < 0.01"
    expected=$(digest)
    predicts --compute work -- 3 uneven_work 40
    same "$(digest)" "$expected"

    on_switch 'link.delay = "100us"'
    predicts --compute work --fabric own.toml -- 3 uneven_work 0
    holds result.json ".seconds - $measured | . > 0.001 and . < 0.02"
}

@test "a recording of something else is refused, and so is a damaged one" {
    predicts --record work -- 2 uneven_work 1
    run -125 predicts --compute work -- 2 ping_pong
    has "$output" 'where the recording has something else'
    run -125 predicts --compute work -- 3 uneven_work 1
    has "$output" 'the recording has no rank 2'
    head -c -1 work >short
    run -125 predicts --compute short -- 2 uneven_work 1
    has "$output" 'short is cut short or damaged'
    echo text >other
    run -125 predicts --compute other -- 2 uneven_work 1
    has "$output" 'other is not a recording'
}

@test "a scripted failure falls at the same point in each run" {
    printf '%s\n' 'version = 1' \
        'topology = { kind = "fat-tree", hosts = 4, hosts_per_leaf = 2, uplinks = 2, spines = 2 }' \
        'link.ber = 1e-7' 'event = [{ at = "100us", do = "fail link leaf0 spine0" }]' >fabric.toml
    predicts --compute none --fabric fabric.toml -- 4 all_to_all 500000
    holds result.json '.busiest[0] | .from + .to | contains("spine1")'
    local expected
    expected=$(digest)
    predicts --compute none --fabric fabric.toml -- 4 all_to_all 500000
    same "$(digest)" "$expected"
    predicts --compute none --fabric fabric.toml --seed 2 -- 4 all_to_all 500000
    [[ $(digest) != "$expected" ]]
}

@test "the trace has the ranks' calls, each message from end to end, and the links' loads" {
    predicts --compute none --trace trace.json -- 3 all_to_all 1000000
    holds trace.json '.traceEvents as $all | def of($phase): $all[] | select(.ph == $phase);
        ([of("M") | select(.name == "process_name").args.name] | sort)
            == ["link loads", "rank 0 on host0", "rank 1 on host1", "rank 2 on host2"]
        and ([of("X") | select(.name == "MPI_Alltoall" and .dur > 160)] | length) == 9
        and ([of("X") | select(.args.bytes == 1000000)] | length) == 2 * 3 * 6
        and ([of("s").id] | sort) == ([of("f").id] | sort)
        and ([of("s"), of("f")] | group_by(.id) | all(.[1].ts - .[0].ts > 0.5))
        and ([of("C") | select(.name == "host0 to leaf0:1").args.percent] | max > 90 and max <= 100)'
}

@test "the exit status is the command's, and a rank that dies is no deadlock" {
    run -7 softhfi predict --json result.json -- sh -c '"$@"; exit 7' - \
        "$mpirun" -n 2 "$program" polls
    holds result.json '.outcome == "failed" and .seconds > 0'
    run ! predicts -- 2 crashes
    holds result.json '.outcome == "failed"'
    run -127 softhfi predict -- ./absent
}

@test "jobs that one command runs in turn add up" {
    predicts --compute none -- 2 polls
    local one
    one=$(jq .seconds result.json)
    bounded softhfi predict --compute none --json result.json -- sh -c '"$@" && "$@"' - \
        "$mpirun" -n 2 "$program" polls
    holds result.json "(.ranks | length) == 4 and (.seconds / $one - 2 | fabs < 1e-4)"
}

@test "a signal ends the job, and leaves no rank behind" {
    softhfi predict -- "$mpirun" -n 2 "$program" uneven_work 3000 </dev/null 3>&- &
    eventually test -e hold
    kill -TERM $!
    status=0
    wait $! || status=$?
    same "$status" 143
    run ! kill -0 "$(<hold)"
}

@test "what cannot be predicted is refused, with the cause" {
    run -125 predicts --fabric switch:2 -- 3 polls
    has "$output" 'the fabric has room for 2 ranks'
    run -125 softhfi predict -- true
    has "$output" 'no rank used SoftHFI'
    run -2 softhfi predict
    run -2 softhfi predict --compute none --record work -- true
    run -2 softhfi predict --json same --trace same -- true
    on_switch
    run -2 softhfi predict --fabric own.toml --json own.toml -- true
    run -125 softhfi predict --json absent/result -- echo started
    [[ $output != *started* ]]
    printf '%s\n' 'version = 1' 'pcie.latncy = "1us"' >host.toml
    run -125 softhfi predict --host host.toml -- true
    has "$output" 'host.toml:2: unknown key "latncy"'
}
