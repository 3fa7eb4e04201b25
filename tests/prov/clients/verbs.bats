#!/usr/bin/env bats
# Programs that link libibverbs, run by an ordinary user under `softhfi run --verbs`.

# shellcheck source=tests/prov/clients/common.bash
source "$SOURCE_DIR/tests/prov/clients/common.bash"

setup_file() {
    copy_build tests/prov/clients/{rules/rules,unsupported}
}

is_listening() {
    [[ $(ss -Hlnt "sport = $1") ]]
}

# meet WIRE PROGRAM OPTION...: a server and its client both succeed. $output is the client's.
meet() {
    need "$2"
    local port server
    while port=$((10000 + RANDOM % 10000)) && [[ $(ss -Hant "sport = $port") ]]; do :; done
    verbs "$1" server "${@:2}" -p "$port" >server.log 2>&1 3>&- &
    server=$!
    eventually is_listening "$port" || cat server.log
    run verbs "$1" client "${@:2}" -p "$port" 127.0.0.1
    wait "$server" || { cat server.log && false; }
    same "$status" 0
    used "$1" client
}

# ping_pongs PROGRAM OPTION...
ping_pongs() {
    for wire in shm lossy; do
        meet "$wire" "$@" --iters 50
        has "$output" "50 iters in"
        run -1 grep invalid server.log # With -c, the server says no more than that.
    done
}

# measures OPERATION BYTES: perftest's latency and bandwidth programs each report on their run.
measures() {
    local size=(--size "$2")
    [[ $1 != atomic ]] || size=()
    for wire in shm lossy; do
        for figure in lat bw; do
            meet "$wire" "ib_$1_$figure" --CPU-freq --iters 25 "${size[@]}"
            grep -E "^ $2 +25 +[0-9]" <<<"$output"
        done
    done
}

obeys_the_rules() {
    local rules=$tree/tests/prov/clients/rules/rules
    run -0 verbs "$1" rules "$rules"
    same "$output" "device softhfi0"$'\n'"$("$rules" --list | sed 's/^/ok /')"
    used "$1" rules
}

@test "ibv_devinfo shows one device with an active port" {
    need ibv_devinfo
    for wire in shm lossy; do
        run -0 verbs "$wire" "" ibv_devinfo --verbose
        same "$(grep hca_id <<<"$output")" $'hca_id:\tsofthfi0'
        has "$output" PORT_ACTIVE
        has "$output" "ffff:7f00:0001"
    done
}

@test "the rules of verbs hold over shm" {
    obeys_the_rules shm
}

@test "the rules of verbs hold over lossy udp" {
    obeys_the_rules lossy
}

@test "ibv_rc_pingpong passes" {
    ping_pongs ibv_rc_pingpong
}

@test "ibv_rc_pingpong passes with checked data" {
    ping_pongs ibv_rc_pingpong --chk --size 20000
}

@test "ibv_rc_pingpong passes with events" {
    ping_pongs ibv_rc_pingpong --events
}

@test "ibv_ud_pingpong passes" {
    ping_pongs ibv_ud_pingpong --chk
}

@test "ibv_srq_pingpong passes" {
    ping_pongs ibv_srq_pingpong --chk
}

@test "perftest measures sends" {
    measures send 20000
}

@test "perftest measures writes" {
    measures write 20000
}

@test "perftest measures reads" {
    measures read 20000
}

@test "perftest measures atomic operations" {
    measures atomic 8
}

@test "a verbs program's packets are captured" {
    need tshark
    mkdir -m a+rwx packets
    FI_SOFTHFI_CAPTURE=$PWD/packets meet lossy ibv_rc_pingpong --iters 50 --size 1000
    local files=(packets/*.pcap)
    same "${#files[@]}" 2
    # Each side has sent 50 messages, and received as many.
    run -0 --separate-stderr tshark -r "${files[0]}" -Y 'opa.bth && frame.len > 1000'
    ((${#lines[@]} >= 100))
}

@test "whatever the device lacks gives EOPNOTSUPP" {
    run -0 verbs shm "" "$tree/tests/prov/clients/unsupported"
    empty "$output"
}

# libibverbs would take our objects for its own, and follow pointers that they do not have.
@test "libibverbs keeps only the functions that cannot be misled by our objects" {
    local real
    real=$(ldd "$tree/tests/prov/clients/unsupported" | awk '/libibverbs/ { print $3 }')
    local no_object='ibv_.*_str|ibv_copy_.*_kern|.*rate.*|.*fork.*|ibv_(get|read)_sysfs_.*'
    local public_fields_only='ibv_ack_(async_event|cq_events)|ibv_get_device_name'
    local never_ours=ibv_unimport_dm
    comm -23 <(public_functions "$real") \
        <(public_functions "$tree/prov/.libs/libsofthfi-verbs.so") >left
    grep -x ibv_wc_status_str left
    run -1 grep -vxE "$no_object|$public_fields_only|$never_ours" left
}
