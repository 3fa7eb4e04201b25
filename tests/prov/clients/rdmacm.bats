#!/usr/bin/env bats
# Programs that link librdmacm, run by an ordinary user under `softhfi run --verbs`.

# shellcheck source=tests/prov/clients/common.bash
source "$SOURCE_DIR/tests/prov/clients/common.bash"

setup_file() {
    copy_build tests/prov/clients/rdmacm/api
}

# An id's port is one of the provider's, and so one of UDP's.
is_bound() {
    [[ $(ss -Hanu "sport = $1") ]]
}

# meet WIRE SERVER CLIENT PROGRAM OPTION...: both sides succeed, each with its own words after the
# options. $output is the client's.
meet() {
    need "$4"
    local port server choice
    while port=$((20000 + RANDOM % 10000)) && is_bound "$port"; do :; done
    choice=(-p "$port")
    [[ $4 != udaddy ]] || port=7174 choice=() # It has no option for that.
    # shellcheck disable=SC2086 # several words
    verbs "$1" server "${@:4}" "${choice[@]}" $2 >server.log 2>&1 3>&- &
    server=$!
    eventually is_bound "$port" || cat server.log
    # shellcheck disable=SC2086
    run verbs "$1" client "${@:4}" "${choice[@]}" $3
    wait "$server" || { cat server.log && false; }
    same "$status" 0
}

# pings OPTION...
pings() {
    for wire in shm lossy; do
        meet "$wire" "-s" "-c -a 127.0.0.1" rping -V -v -C 20 "$@"
        same "$(grep -c '^ping data: rdma-ping-' <<<"$output")" 20
        used "$wire" client
    done
}

# measures PROGRAM BYTES OPTION...
measures() {
    local size=(--size "$2")
    [[ $1 != *atomic* ]] || size=()
    for wire in shm lossy; do
        meet "$wire" "" 127.0.0.1 "$1" -R --CPU-freq --iters 20 "${size[@]}" "${@:3}"
        grep -E "^ $2 +20 +[0-9]" <<<"$output"
        used "$wire" client
    done
}

all_passed() {
    same "$(grep -c '^ok' results)" \
        "$("$tree/tests/prov/clients/rdmacm/api" --list | grep -vc ' tests$')"
}

passes_our_tests() {
    run -0 verbs "$1" api "$tree/tests/prov/clients/rdmacm/api" --jobs 4 --tap=results
    all_passed
    used "$1" api
}

@test "ids and their events are as on InfiniBand, over shm" {
    passes_our_tests shm
}

@test "ids and their events are as on InfiniBand, over lossy udp" {
    passes_our_tests lossy
}

@test "ids and their events are as on InfiniBand, on a modelled fabric" {
    run -0 bounded softhfi run --verbs --wire fabric -- \
        "$tree/tests/prov/clients/rdmacm/api" --jobs 4 --tap=results
    all_passed
}

@test "rping passes" {
    pings -S 20000
}

@test "rping passes with queue pairs that it manages" {
    pings -q
}

@test "ucmatose passes" {
    for wire in shm lossy; do
        meet "$wire" "" "-s 127.0.0.1" ucmatose -c 4 -C 10 -m
        has "$output" "data transfers complete"
        has "$output" "return status 0"
        used "$wire" client
    done
}

@test "udaddy passes" {
    for wire in shm lossy; do
        meet "$wire" "" "-s 127.0.0.1" udaddy -c 2 -C 10
        has "$output" "data transfers complete"
        has "$output" "return status 0"
    done
}

# The namespace has an interface with two addresses, and the device takes the first.
@test "every address of the host leads to the device, whichever interface that has" {
    need rping
    need_namespaces
    # shellcheck disable=SC2016 # for the inner shell
    FI_SOFTHFI_IFACE=10.7.0.1 run -0 timeout -k 10 120 unshare --net \
        softhfi run --verbs --wire udp -- bash -ec '
            ip link add own type veth peer name other
            for link in lo own other; do ip link set "$link" up; done
            for host in 1 2; do ip address add "10.7.0.$host/24" dev own; done
            for addresses in 0.0.0.0,127.0.0.1 0.0.0.0,10.7.0.2 10.7.0.2,10.7.0.2; do
                rping -s -a "${addresses%,*}" -p 7000 -C 1 &
                until [[ $(ss -Hanu "sport = 7000") ]]; do sleep 0.05; done
                rping -c -a "${addresses#*,}" -p 7000 -C 1 -V -v
                wait $!
            done'
    same "$(grep -c '^ping data: rdma-ping-0' <<<"$output")" 3
}

@test "perftest measures sends" {
    measures ib_send_lat 20000
    measures ib_send_bw 20000
}

@test "perftest measures datagrams" {
    measures ib_send_lat 2000 --connection UD
}

@test "perftest measures writes" {
    measures ib_write_lat 20000
    measures ib_write_bw 20000
}

@test "perftest measures reads" {
    measures ib_read_lat 20000
    measures ib_read_bw 20000
}

@test "perftest measures atomic operations" {
    measures ib_atomic_lat 8
    measures ib_atomic_bw 8
}

@test "librdmacm keeps only the functions that cannot be misled by our ids" {
    local real
    real=$(ldd "$tree/tests/prov/clients/rdmacm/api" | awk '/librdmacm/ { print $3 }')
    comm -23 <(public_functions "$real") \
        <(public_functions "$tree/prov/.libs/libsofthfi-verbs.so") >left
    grep -x rdma_event_str left
    run -1 grep -vxE 'rdma_event_str|rdma_get_(src|dst)_port|rpoll|rselect|repoll_.*' left
}
