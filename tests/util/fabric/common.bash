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

# use_program NAME ompi4|ompi5|mpich: sets $mpirun, and $program to NAME.c built for that MPI.
use_program() {
    use_launcher "$2"
    program=$BATS_FILE_TMPDIR/$1-$2
    [[ ! -e $program ]] || return 0
    if [[ $2 == ompi4 ]]; then
        mpicc.openmpi -O1 -pthread "$SOURCE_DIR/tests/util/fabric/$1.c" -o "$program" -lm
    else
        cc -O1 -pthread "$SOURCE_DIR/tests/util/fabric/$1.c" -o "$program" -lm \
            -I"$conda/include" -L"$conda/lib" -Wl,-rpath,"$conda/lib" -lmpi
    fi
}

# predicts [OPTION...] -- RANKS ARGUMENT...: predicts $program, which leaves result.json, what the
# program printed in figures.json, and the rest in log.
predicts() {
    local options=() status=0
    for (( ; $# > 0; )); do
        [[ $1 != -- ]] || break
        options+=("$1")
        shift
    done
    bounded softhfi predict --json result.json "${options[@]}" -- \
        "$mpirun" -n "$2" "$program" "${@:3}" >printed 2>log || status=$?
    cat log
    grep '^{' printed | jq -s add >figures.json
    return $status
}

teardown() {
    [[ -z ${server:-} ]] || kill "$server" 2>/dev/null || true
}
