#!/usr/bin/env bats

# survives TARGET LIMIT...
survives() {
    command -v clang++-19 >/dev/null || skip "clang++-19 is missing"
    run make -C "$BUILD_DIR" "$@"
    [ "$status" -eq 0 ]
    [[ $output =~ Done\ [0-9]+\ runs ]]
}

@test "the packet receive path survives a short run of libFuzzer" {
    survives fuzz-packets FUZZ_SECONDS=15
}

@test "tpacf's text reader survives a short run of libFuzzer" {
    survives fuzz-tpacf FUZZ_RUNS=5000
}
