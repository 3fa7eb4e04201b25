#!/usr/bin/env bats
# Verbs programs on a modelled fabric.
# shellcheck disable=SC2016,SC2154 # the inner shells expand their own, and common sets the rest

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    [[ -e $BUILD_DIR/prov/.libs/libsofthfi-verbs.so ]] || skip "this build has no verbs"
    command -v ibv_rc_pingpong >/dev/null || skip "needs ibverbs-utils"
}

# pingpong [OPTION...] -- ARGUMENT...: predicts a server and its client, in a network of their own.
# It leaves result.json, and the time of a round trip in $round_trip_us.
pingpong() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    bounded unshare --net --map-root-user softhfi predict --verbs --json result.json \
        "${options[@]}" -- sh -ec '
        ip link set lo up
        ibv_rc_pingpong "$@" >/dev/null &
        until ss -Hltn | grep -q .; do sleep 0.02; done
        ibv_rc_pingpong "$@" 127.0.0.1
        wait $!' pingpong "${@:2}" >printed
    round_trip_us=$(grep -oP '[0-9.]+(?= usec/iter)' printed)
}

@test "a program without MPI reads modelled time, and a prediction repeats" {
    pingpong --compute none -- -n 200 -s 8
    # One way takes 1.3 us, and each side also handles an acknowledgement.
    jq -en "$round_trip_us | . > 2.6 and . < 4"
    holds result.json '.caveats == [] and [.ranks[].host] == ["host0", "host1"]'
    local first
    first=$(jq -c '[.digest, .seconds]' result.json)
    pingpong --compute none -- -n 200 -s 8
    same "$(jq -c '[.digest, .seconds]' result.json)" "$first"
}

@test "long messages arrive whole, at nearly the link's rate" {
    pingpong --compute none -- -n 10 -s 1048576 -c
    jq -en "2 * 1048576 / $round_trip_us / 1000 | . > 9.5 and . < 12.5"
}

@test "a program that sleeps on a channel wakes when its completion comes" {
    pingpong --compute none -- -n 200 -s 8 -e
    jq -en "$round_trip_us | . > 2.6 and . < 4"
}

@test "with measured computing, both may be asleep outside the provider at once" {
    for _ in 1 2 3 4; do
        pingpong -- -n 50 -s 8 -e
        holds result.json '.outcome == "finished"'
    done
}

@test "a rank that waits in MPI still serves reads, writes and atomics, at once" {
    use_launcher ompi4
    program=$PWD/verbs_beside_mpi
    mpicc.openmpi -O1 "$SOURCE_DIR/tests/util/fabric/verbs_beside_mpi.c" -o "$program" -libverbs
    predicts --verbs --compute none -- 2
    holds figures.json '.read == 42 and .round_trip_us > 2.6 and .round_trip_us < 4'
    holds result.json '.caveats == []'
}
