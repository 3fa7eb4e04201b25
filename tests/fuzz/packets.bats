#!/usr/bin/env bats

@test "the packet receive path survives a short run of libFuzzer" {
    command -v clang++-19 >/dev/null || skip "clang++-19 is missing"
    run make -C "$BUILD_DIR" fuzz-packets FUZZ_SECONDS=15
    [ "$status" -eq 0 ]
    [[ $output =~ Done\ [0-9]+\ runs ]]
}
