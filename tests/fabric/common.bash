# What the fabric model's tests share.

bats_require_minimum_version 1.5.0
softhfi=$BUILD_DIR/util/softhfi/softhfi

# holds FILE CONDITION: checks a JSON file with jq, and shows it if that fails.
holds() {
    jq -e "$2" "$1" >/dev/null || {
        cat "$1"
        return 1
    }
}

# reports CONDITION [OPTION...]
reports() {
    "$softhfi" report --json "${@:2}" >"$BATS_TEST_TMPDIR/report"
    holds "$BATS_TEST_TMPDIR/report" "$1"
}

# eventually COMMAND...: tries for a minute.
eventually() {
    for _ in {1..600}; do
        "$@" &>/dev/null && return
        sleep 0.1
    done
    "$@"
}

# serve [OPTION...]: starts a model under a name of its own, which end_serving stops.
serve() {
    export FI_SOFTHFI_FABRIC=test-$BASHPID-$RANDOM
    "$softhfi" fabric "$@" >"$BATS_TEST_TMPDIR/served" 3>&- &
    server=$!
    eventually grep -q Serving "$BATS_TEST_TMPDIR/served"
}

end_serving() {
    [[ -z ${server:-} ]] || kill "$server" 2>/dev/null || true
}
