#!/usr/bin/env bats
# fabtests/run, with a stand-in for upstream's suite, which is not packaged.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# suite: makes standard input the body of the suite's script, where `result NAME RESULT` reports.
suite() {
    need_namespaces
    export FABTESTS_BIN=$PWD/bin SOFTHFI=$BUILD_DIR/util/softhfi/softhfi
    mkdir -p bin
    cat - /dev/fd/4 4<&0 >bin/runfabtests.sh <<'END'
#!/bin/bash
result() { printf -- '- name:   %s -p "softhfi"\n  result: %s\n  time:   0\n' "$@"; }
finish() { echo '# Total Pass 0'; }
END
    chmod +x bin/runfabtests.sh
}

@test "without the suite, it says how to name one" {
    FABTESTS_BIN=$PWD run -2 "$SOURCE_DIR/fabtests/run"
    has "$output" "set FABTESTS_BIN"
}

@test "the suite sees no other process and no other network" {
    suite <<'END'
result "$FI_SOFTHFI_WIRE $(ip -o link show up | wc -l) $(pgrep -c bats)" Pass
finish
END
    run -0 "$SOURCE_DIR/fabtests/run" --wire udp
    grep -E '^udp 1 0 +Pass$' <<<"$output"
}

@test "skips inside tests and ubertest's combinations are counted, and a test not run fails" {
    suite <<'END'
result fi_av_test Pass
echo '    Running one [x]...skipped because: no reason'
result fi_rdm Notrun
result fi_ubertest 'Pass [7/9]'
printf '    %s\n' 'Success: 7' 'ENODATA: 2' 'Success: 7' 'Skipped: 5' 'ENODATA: 2' 'ERROR  : 0'
finish
END
    run -1 "$SOURCE_DIR/fabtests/run"
    has "$output" "2 passed, 0 failed, 1 not run"
    has "$output" "1 sub-cases skipped"
    has "$output" "7 ubertest combinations run (0 failed), 2 more refused by fi_getinfo, 5 skipped"
}

@test "a suite that stops early is no success" {
    suite <<<'result fi_av_test Pass'
    run -2 "$SOURCE_DIR/fabtests/run"
    has "$output" "stopped before its end"
}
