# What the tests that run programs under `softhfi run --verbs`, as an ordinary user, share.

# shellcheck source=../../mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"

# copy_build PROGRAM...: the build may be where that user cannot look, so the tests run copies.
copy_build() {
    tree=$(mktemp -d /tmp/softhfi-verbs.XXXXXX)
    export tree
    (cd "$BUILD_DIR" &&
        cp --parents config.status util/softhfi/softhfi prov/.libs/libsofthfi-*.so "$@" "$tree")
    chmod -R a+rX "$tree"
}

teardown_file() {
    rm -rf "$tree"
}

setup() {
    cd "$(mktemp -d -p "$tree")" && chmod a+rwx .
}

# verbs WIRE NAME COMMAND...: the wire is shm or lossy, and the counters go to NAME.json.
verbs() {
    local drop=() wire=shm faults=()
    ((EUID != 0)) || drop=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    [[ $1 == shm ]] ||
        wire=udp faults=("FI_SOFTHFI_FAULTS=drop=0.03,dup=0.03,reorder=0.03,corrupt=0.03,seed=1")
    timeout -k 10 120 "${drop[@]}" env "${faults[@]}" "$tree/util/softhfi/softhfi" run --verbs \
        --wire "$wire" --stats "$2.json" -- "${@:3}" </dev/null
}

# used WIRE NAME: the traffic went over that wire.
used() {
    cp "$2.json" stats.json
    if [[ $1 == shm ]]; then
        counters '.datagrams_sent == 0 and .tiny_sent + .short_sent + .eager_sent > 0'
    else
        counters '.datagrams_sent > 0 and .faults_injected > 0'
    fi
}

# public_functions LIBRARY
public_functions() {
    nm -D --defined-only "$1" | awk '$2 == "T" && $3 !~ /PRIVATE|[^@]@[^@]/ { print $3 }' |
        sed 's/@.*//' | sort -u
}
