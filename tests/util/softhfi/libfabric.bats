#!/usr/bin/env bats
# The provider as libfabric's own tools see it.

# shellcheck source=tests/mpi/common.bash
source "$SOURCE_DIR/tests/mpi/common.bash"
export FI_PROVIDER_PATH=$BUILD_DIR/prov/.libs

listening() {
    [[ -n $(ss -Hltn "sport = $1") ]]
}

# ping_pong OPTION...: fi_pingpong checks its data at each of its sizes.
ping_pong() {
    need fi_pingpong
    local port=$((20000 + RANDOM % 10000)) common=(fi_pingpong -p softhfi -e rdm -c -I 10 "$@")
    while listening $port; do ((++port)); done
    bounded "${common[@]}" -B $port 3>&- &
    eventually listening $port
    FI_SOFTHFI_STATS=$PWD/line run -0 bounded "${common[@]}" -P $port 127.0.0.1
    wait $!
    grep -E '^1m +10 +=10 ' <<<"$output"
    jq -en 'input.counters | .short_sent >= 10 and .rendezvous_sent >= 10' line
}

@test "the provider exports one symbol" {
    same "$(nm --dynamic --defined-only --format=just-symbols \
        "$FI_PROVIDER_PATH/libsofthfi-fi.so")" fi_prov_ini
}

@test "fi_info offers our reliable datagrams first, with nothing layered on us" {
    need fi_info
    run -0 fi_info -p softhfi
    same "$(grep '^provider:' <<<"$output" | sort -u)" "provider: softhfi"
    has "$(grep -m 1 'type:' <<<"$output")" FI_EP_RDM
}

@test "a program that does not ask for the provider neither finds it nor hears from it" {
    need fi_info
    FI_SOFTHFI_WIRE=pigeon run -0 fi_info
    [[ $output != *softhfi* ]]
    run -0 fi_info
    [[ $output != *softhfi* ]]
    FI_PROVIDER=softhfi run -0 fi_info
    has "$output" "provider: softhfi"
}

@test "the log names the field that the provider cannot meet" {
    need fi_info
    while read -r field option; do
        FI_LOG_LEVEL=warn run ! fi_info -p softhfi "$option"
        has "$output" "the provider cannot meet $field"
    done <<'END'
caps --caps=FI_HMEM
addr_format --addr_format=FI_SOCKADDR_IB
domain_attr->name --domain=another
END
}

@test "bytes that a sender pushes count as initialised under valgrind" {
    need valgrind
    local program=$BUILD_DIR/tests/prov/ofi/memcheck
    mkfifo name
    # The sender is the receiver's ancestor, so that Yama lets it push.
    # shellcheck disable=SC2016 # the inner shell expands it
    bounded bash -c '{ valgrind --quiet --error-exitcode=9 "$0" receive name; echo $? >status; } &
        FI_SOFTHFI_STATS=$PWD/line exec "$0" send name' "$program" | cat
    same "$(<status)" 0
    jq -en 'input.counters.windows_pushed > 0' line
}

@test "fi_info -e lists every parameter" {
    need fi_info
    local ours
    ours=$(softhfi info | grep -oP '^  \KFI_SOFTHFI_\w+' | sort)
    has "$ours" FI_SOFTHFI_WIRE
    same "$(fi_info -e | grep -aoP '^# \KFI_SOFTHFI_\w+' | sort)" "$ours"
}

@test "fi_pingpong passes with plain messages" {
    ping_pong
}

@test "fi_pingpong passes with tagged messages" {
    ping_pong -m tagged
}

@test "the same binary loads in libfabric 2.6, and carries fi_pingpong there" {
    need_conda fab
    export LD_LIBRARY_PATH=$conda/lib
    run -0 softhfi info
    grep -E '^  libfabric +2\.6, ' <<<"$output"
    ping_pong -m tagged
}

@test "the API tests pass on a modelled fabric" {
    [[ -x $BUILD_DIR/tests/prov/ofi/api ]] || skip "the API tests are not built"
    FI_PROVIDER_PATH=$BUILD_DIR/prov/.libs SOFTHFI_TEST_WIRE=fabric \
        run -0 "$SOURCE_DIR/tests/criterion-tap" "$BUILD_DIR/tests/prov/ofi/api" --jobs 2
    (($(grep '^ok' <<<"$output" | grep -vc '# SKIP') >= 130))
}
