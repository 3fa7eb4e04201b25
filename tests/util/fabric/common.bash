# What the fabric model's tests share.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# holds FILE CONDITION: checks a JSON file with jq, and shows it if that fails. Asking for
# the input makes an empty file fail too.
holds() {
    jq -en "input | ($2)" "$1" >/dev/null || {
        cat "$1"
        return 1
    }
}

# reports CONDITION [OPTION...]
reports() {
    softhfi report --json "${@:2}" >"$BATS_TEST_TMPDIR/report"
    holds "$BATS_TEST_TMPDIR/report" "$1"
}

# on_switch LINE...: writes own.toml, for four hosts on a switch. The lines start at line 3.
on_switch() {
    printf '%s\n' 'version = 1' 'topology = { kind = "switch", hosts = 4 }' "$@" >own.toml
}

# serve [OPTION...]: starts a model under a name of its own, which lasts as long as the test.
serve() {
    export FI_SOFTHFI_FABRIC=test-$BASHPID-$RANDOM
    rm -f "$BATS_TEST_TMPDIR/served"
    softhfi fabric "$@" >"$BATS_TEST_TMPDIR/served" 3>&- &
    server=$!
    eventually grep -qs Serving "$BATS_TEST_TMPDIR/served"
}

teardown() {
    [[ -z ${server:-} ]] || kill "$server" 2>/dev/null || true
}
