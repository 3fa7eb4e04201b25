#!/usr/bin/env bats
# The checks that judge the other tests can fail.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# results LINE...: leaves in ./build what Automake would after a test with these lines of TAP.
results() {
    mkdir -p build
    printf '%s\n' "1..$#" "$@" >tap
    sh "$SOURCE_DIR/build-aux/tap-driver.sh" --test-name t --log-file build/t.log \
        --trs-file build/t.trs -- cat tap
}

@test "comparing nothing with nothing fails" {
    run -0 same a a
    run -1 same a b
    run -1 same "" ""
    run -1 has a ""
    run -0 empty ""
    run -1 empty a
}

@test "in CI a skip is a failure, unless its reason is listed" {
    results 'ok 1 a' 'ok 2 b # SKIP conda-mpich is not installed' 'ok 3 c # SKIP set PAIRS_SEEDS'
    CI='' run -0 "$SOURCE_DIR/tests/summarise" 0 build
    same "$output" "1 passed, 0 failed, 2 skipped"
    CI=true run -1 "$SOURCE_DIR/tests/summarise" 0 build
    same "${lines[-1]}" "1 passed, 1 failed, 1 skipped"
}

@test "a failed test, a broken build and a run in which nothing passed all fail" {
    results 'ok 1 a' 'not ok 2 b'
    run -1 "$SOURCE_DIR/tests/summarise" 0 build
    results 'ok 1 a'
    run -0 "$SOURCE_DIR/tests/summarise" 0 build
    run -1 "$SOURCE_DIR/tests/summarise" 1 build
    results 'ok 1 a # SKIP set PAIRS_SEEDS'
    run -1 "$SOURCE_DIR/tests/summarise" 0 build
}

# includes FILE HEADER: the layer check's verdict on a file that includes that header.
includes() {
    mkdir -p "$(dirname "$1")"
    echo "#include $2" >"$1"
    "$SOURCE_DIR/tests/lint/layers" "$1"
}

@test "includes may point only down, and every folder needs a row" {
    run -0 includes prov/psm/a.cpp '"prov/base/b.hpp"'
    run -1 includes prov/base/a.cpp '"prov/psm/b.hpp"'
    run -1 includes prov/psm/a.cpp '<rdma/fabric.h>'
    run -1 includes prov/psm/a.cpp '"../base/b.hpp"'
    run -1 includes prov/psm/new/a.cpp '<vector>'
    run -0 includes util/common/a.cpp '"prov/base/b.hpp"'
    run -1 includes util/tpacf/io/a.cpp '"prov/base/b.hpp"'
    run -1 includes util/softhfi/a.cpp '"prov/ofi/b.hpp"'
}

@test "a file that leans on its neighbour's includes does not compile alone" {
    echo 'std::array<int, 1> one;' >leaning.cpp
    echo '#include <array>' | cat - leaning.cpp >whole.cpp
    run -0 "$SOURCE_DIR/tests/lint/alone" "$BUILD_DIR" whole.cpp
    run ! "$SOURCE_DIR/tests/lint/alone" "$BUILD_DIR" whole.cpp leaning.cpp
    has "$output" leaning.cpp:1
}
