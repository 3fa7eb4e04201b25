#!/usr/bin/env bats
# Real MPI programs on the modelled fabric.
# shellcheck disable=SC2016,SC2154 # the inner shells expand their own, and common sets the rest

load common

incast=$BUILD_DIR/tests/util/fabric/incast

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_launcher ompi4
}

# fabric_file LINE...: the default fabric, and those lines.
fabric_file() {
    printf '%s\n' 'version = 1' \
        'topology = { kind = "fat-tree", hosts = 16, hosts_per_leaf = 4, uplinks = 2, spines = 2 }' \
        "$@" >fabric.toml
}

# reported COMMAND...: a job on fabric.toml, which leaves stats.json and report.json.
reported() {
    counted --wire fabric --fabric fabric.toml -- sh -c \
        '"$@" && softhfi report --json -o summary,ports,vls >report.json' - "$@"
}

# Starts an incast of 6 ranks on the served fabric, which goes on until the file "enough" exists.
start_incast() {
    counted --wire fabric -- "$mpirun" -n 6 "$incast" enough >job.log 2>&1 3>&- &
    job=$!
    eventually crossed
}

crossed() {
    softhfi report --json -o ports |
        jq -en 'input | any(.ports[]; .from == "host0" and .PortRcvData > 500000)' >/dev/null
}

# use_incast ompi5|mpich: sets $mpirun, and $incast to one built for that MPI.
use_incast() {
    use_launcher "$1"
    incast=$PWD/incast
    c++ -std=c++20 "$SOURCE_DIR/tests/util/fabric/incast.cpp" -o "$incast" \
        -I"$conda/include" -L"$conda/lib" -Wl,-rpath,"$conda/lib" -lmpi
}

# The HFIs that sent an incast's three messages, of 65,536 flits each.
senders='[.ports[] | select(.from | startswith("host")) | select(.PortXmitData > 3 * 65536).from]'

ranks_reach_host0() {
    fabric_file 'link.ber = 1e-6'
    reported "$mpirun" -n 5 "$incast"
    holds report.json "$senders"' == ["host1", "host2", "host3", "host4"]
        and .summary.ReplayedLTPs > 0'
    counters '.rendezvous_sent >= 4 * 3 and .peers_failed == 0'
}

# reordered RANKS SETTING: an incast from a leaf, one of whose two uplinks is down to one lane.
reordered() {
    local event='{ at = "0s", do = "fail lane leaf1:5" }'
    fabric_file 'jobs = { slowdown = 2000, hosts = "host[0,4-7]" }' \
        "manager = { $2, congestion_control = false }" "event = [$event, $event, $event]"
    reported "$mpirun" -n "$1" "$incast"
    holds report.json '.summary | .PortXmitDiscards + .PortRcvErrors == 0'
    counters '.out_of_order + .sequence_errors + .windows_repaired > 0 and .peers_failed == 0'
}

@test "run starts a model, passes the command's status on, and leaves no model behind" {
    run -7 softhfi run --wire fabric -- sh -c 'echo "$FI_SOFTHFI_FABRIC"; softhfi report; exit 7'
    has "$output" fat-tree
    gone() {
        ! softhfi report --name "${lines[0]}" &>/dev/null
    }
    eventually gone
    run -125 softhfi run --fabric absent.toml -- echo started
    same "$output" 'softhfi: absent.toml: No such file or directory'
    run -125 softhfi run --wire udp --fabric switch:2 -- true
}

@test "the model outlives the first thread of its job" {
    cc -pthread "$SOURCE_DIR/tests/util/fabric/last_thread.c" -o last_thread
    run -0 bounded softhfi run --wire fabric -- ./last_thread sh -c 'sleep 0.3; softhfi report'
    has "$output" 'All times and rates are modelled'
}

@test "a job on a live fabric sees modelled time, and the loads are modelled, at any pace" {
    use_program predicted ompi4
    local slowdown
    for slowdown in 1 300; do
        fabric_file "jobs.slowdown = $slowdown"
        reported "$mpirun" -n 2 "$program" ping_pong >printed
        jq -s add printed >figures.json
        # Computing is measured, and the program does next to none between its calls.
        holds figures.json '.us > 0.9 and .us < 5 and .GBps > 8 and .GBps < 12.2'
        holds report.json '.modelled and .summary.counted_us < 30000'
    done
}

@test "a rank that is stopped does not hold up another job on a served fabric" {
    use_program predicted ompi4
    serve
    bounded softhfi run --wire fabric -- "$mpirun" -n 2 "$program" uneven_work 300 >first 3>&- &
    eventually test -e hold
    kill -STOP "$(<hold)"
    bounded softhfi run --wire fabric -- "$mpirun" -n 2 "$program" polls
    kill -CONT "$(<hold)"
    wait $!
    holds first '.seconds > 0.59'
}

@test "hpcc verifies on 8 ranks across two tiers while a lane, and then a spine link, fails" {
    need hpcc
    need mpicc.openmpi
    mpicc.openmpi -shared -fPIC "$SOURCE_DIR/tests/util/fabric/hpcc_in_order.c" -o in_order.so
    fabric_file 'jobs.slowdown = 10' 'event = [{ at = "10ms", do = "fail lane host5" }]'
    sed 's/^2 *and two columns/4 and four columns/' \
        "$SOURCE_DIR/tests/mpi/hpccinf.txt" >hpccinf.txt
    serve --fabric fabric.toml
    counted --wire fabric -- "$mpirun" -n 8 sh -c 'LD_PRELOAD=./in_order.so:$LD_PRELOAD hpcc' 3>&- &
    eventually reports '.summary.links_narrowed == 1
        and any(.ports[]; .from == "leaf1:5" and .PortXmitPkts > 0)' -o summary,ports >/dev/null
    softhfi fabric fail link leaf1 spine0
    touch proceed
    wait $!
    hpcc_passed 8
    counters '.rendezvous_sent > 0 and .peers_failed == 0'
    # Most of the work came after the failure.
    reports 'def sent($port): .ports[] | select(.from == $port).PortXmitPkts;
        (.summary | .links_narrowed == 1 and .links_down == 1 and .sweeps == 2)
        and sent("leaf1:6") > 2 * sent("leaf1:5")' -o summary,ports
}

@test "an incast shows FECN and BECN, and the provider hears both" {
    fabric_file 'jobs.slowdown = 2000'
    reported "$mpirun" -n 8 "$incast"
    holds report.json '.summary | .PortMarkFECN > 0 and .PortRcvFECN > 0 and .PortRcvBECN > 0'
    counters '.fecn_received > 0 and .becn_received > 0 and .retransmits + .windows_repaired == 0'
}

@test "a job outlives commands that add bit errors and fail a switch" {
    serve
    start_incast
    for command in 'ber 1e-6' 'fail switch spine0' 'restore switch spine0' 'fail switch spine1'; do
        read -ra words <<<"$command"
        softhfi fabric "${words[@]}"
        softhfi fabric clear
        eventually crossed
    done
    reports '.summary.ReplayedLTPs > 0'
    touch enough
    wait "$job"
    has "$(<job.log)" 'incast verified'
    counters '.icrc_errors == 0 and .peers_failed == 0'
}

@test "if the model dies, the job gets errors and does not hang" {
    serve
    FI_SOFTHFI_PEER_TIMEOUT=1000000 start_incast # so that only the death itself can end it
    kill -KILL "$server"
    status=0
    wait "$job" || status=$?
    has "$(<job.log)" 'softhfi: the fabric model has ended'
    has "$(<job.log)" 'incast: a call to MPI failed'
    same "$status" 4
}

@test "if the model dies, a rank that waits for any source gets an error too" {
    for call in recv probe; do
        serve
        bounded softhfi run --wire fabric -- "$mpirun" -n 1 "$BUILD_DIR/tests/util/fabric/listen" \
            "$call" >"$call.log" 2>&1 3>&- &
        job=$!
        eventually grep -qs listening "$call.log"
        kill -KILL "$server"
        status=0
        wait "$job" || status=$?
        [[ "$call $status" == @(recv 4|probe [14]) ]] # Open MPI exits by itself in a probe
    done
}

@test "Open MPI 5 runs on the fabric, with each rank on its own host" {
    use_incast ompi5
    ranks_reach_host0
}

@test "MPICH runs on the fabric, with each rank on its own host" {
    use_incast mpich
    ranks_reach_host0
}

@test "the second time round, ranks send from each host's second HFI" {
    printf '%s\n' 'version = 1' 'topology = { kind = "switch", hosts = 2, hfis = 2 }' >fabric.toml
    reported "$mpirun" -n 4 "$incast"
    holds report.json "$senders"' == ["host1", "host0/2", "host1/2"]'
}

@test "a job verifies though adaptive routing reorders its packets" {
    reordered 5 'adaptive_routing = true'
    holds report.json '.summary.AdaptiveReroutes > 0'
}

@test "a job verifies though dispersive routing reorders its packets, over both spines" {
    reordered 2 'lmc = 1'
    holds report.json '[.ports[] | select(.from | test("leaf1:[56]")).PortXmitData] | min > max / 3'
}

@test "a job picks its virtual fabric, and one that is not there is named" {
    fabric_file '[virtual_fabric.first]' '[virtual_fabric.second]'
    FI_SOFTHFI_VFABRIC=second reported "$mpirun" -n 2 "$incast"
    holds report.json '[.vls[].vl] | unique == [1]'
    FI_SOFTHFI_VFABRIC=third run ! reported "$mpirun" -n 2 "$incast"
    has "$output" 'no virtual fabric is named "third": this fabric has first, second'
}

@test "packets carry the P_Key of their virtual fabric, and reach a rank that sends in another" {
    need tshark
    fabric_file '[virtual_fabric.first]' '[virtual_fabric.second]'
    mkdir second
    reported "$mpirun" -n 1 env FI_SOFTHFI_VFABRIC=first "$incast" : \
        -n 1 env FI_SOFTHFI_VFABRIC=second FI_SOFTHFI_CAPTURE=second "$incast"
    mergecap -w all.pcap second/*.pcap
    same "$(tshark -r all.pcap -T fields -e opa.bth.p_key | sort -u | xargs printf '%#x ')" '0x8001 0x8002 '
}

@test "an endpoint's traffic class picks its virtual fabric" {
    fabric_file '[virtual_fabric.usual]' '[virtual_fabric.quick]' 'traffic_class = "low-latency"' \
        '[virtual_fabric.bulk]' 'traffic_class = "bulk-data"'
    FI_PROVIDER=softhfi reported "$BUILD_DIR/tests/util/fabric/bulk"
    holds report.json '[.vls[].vl] | unique == [2]'
    # Endpoints that have no rank get a host each.
    holds report.json '[.vls[].from | select(startswith("host"))] == ["host0", "host1"]'
}

@test "two ranks that are limited members time out, and a limited one reaches a full one" {
    export FI_SOFTHFI_PEER_TIMEOUT=1 FI_LOG_LEVEL=warn
    fabric_file 'virtual_fabric.guests = { full = "host2", limited = "host[0-1]" }'
    serve --fabric fabric.toml
    run -4 counted --wire fabric -- "$mpirun" -n 2 "$incast"
    has "$output" 'does not answer'
    reports '.summary.PortXmitConstraintErrors > 0
        and all(.ports[] | select(.from | startswith("host")); .PortRcvPkts == 0)' -o summary,ports

    unset FI_SOFTHFI_PEER_TIMEOUT
    echo 'jobs.hosts = "host[1-2]"' >>fabric.toml
    reported "$mpirun" -n 2 "$incast"
    holds report.json '.summary.PortXmitConstraintErrors == 0'
}
