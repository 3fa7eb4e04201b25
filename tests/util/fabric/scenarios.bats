#!/usr/bin/env bats
# Every shipped scenario shows what its first line says. All figures are modelled, so exact.
# shellcheck disable=SC2016 # jq has variables too

load common

# Runs a scenario, and checks a jq condition in which f(VARIANT; FLOW) and r(VARIANT) are rows.
shows() {
    softhfi sim "$1" --json "${@:3}" >"$BATS_TEST_TMPDIR/result"
    holds "$BATS_TEST_TMPDIR/result" '
        def f($variant; $flow): first(.flows[] | select(.variant == $variant and .flow == $flow));
        def r($variant): first(.runs[] | select(.variant == $variant));
        def near($wanted): . > $wanted * 0.995 and . < $wanted * 1.005;
        def lossless: all(.flows[]; .sent > 0 and .sent == .delivered and .damaged == 0);
        all(.runs[]; .ExcessiveBufferOverruns == 0) and ('"$2)"
}

@test "a link carries 100 Gb/s and 12.4 GB/s, and 75% on three lanes with no loss" {
    shows bandwidth 'lossless
        and all(f("four-lanes", "psm"; "stream");
            (.link_Gbps | near(100)) and (.payload_GBps | near(12.4)) and .resent == 0)
        and f("psm"; "stream").p50_ns > 1048576 / 12.5
        and (f("lane-fails"; "stream").link_Gbps | near(75)) and r("lane-fails").LinkDowned == 0
        and (f("small-packets"; "stream").million_ps | near(160))'
}

@test "PSM fills three lanes without congestion control, and nearly does with it" {
    on_switch 'sim = { duration = "10ms", warmup = "200us" }' \
        'flow.f = { from = "host0", to = "host1", transport = "psm", size = 1048576 }' \
        'event = [{ at = "100us", do = "fail lane host1" }]' \
        '[variant.on]' '[variant.off]' 'manager.congestion_control = false'
    shows own.toml 'lossless and all(.flows[]; .resent == 0)
        and (f("off"; "f").link_Gbps | near(75))
        and (f("on"; "f") | .becns > 0 and .link_Gbps > 65 and .link_Gbps < 75)'
}

@test "at a bit error rate of 1e-6 the links replay, and PSM resends nothing" {
    shows bit-errors 'lossless and all(.flows[]; .resent == 0 and .payload_GBps > 10)
        and r("clean").ReplayedLTPs == 0 and r("noisy").LocalLinkIntegrityErrors > 100
        and r("noisy").ReplayedLTPs > 100 and r("noisy").PortXmitDiscards == 0'
}

@test "what PSM must send again counts as resent, even if it is only rendezvous data" {
    cat "$SOURCE_DIR/util/fabric/scenarios/bit-errors.toml" - >"$BATS_TEST_TMPDIR/cut.toml" <<'END'
[variant.cut]
topology.uplinks = 2
flow.messages.size = 4_000_000
event = [{ at = "100us", do = "fail link leaf0:3" }]
END
    shows "$BATS_TEST_TMPDIR/cut.toml" 'lossless and .flows[0].resent > 0' --variant cut
}

@test "congestion control protects a bystander from PSM's incast" {
    shows congestion 'lossless and f("off"; "incast").becns == 0 and f("on"; "incast").becns > 0
        and f("on"; "bystander").payload_GBps > 4 * f("off"; "bystander").payload_GBps
        and f("on"; "incast").payload_GBps > 11.5'
}

@test "preemption cuts the 99th-percentile wait at least 5 times" {
    shows preemption 'lossless and r("off").Preemptions == 0 and r("on").Preemptions > 1000
        and f("off"; "small").wait_p99_ns > 5 * f("on"; "small").wait_p99_ns
        and f("on"; "bulk").payload_GBps > 12'
}

@test "adaptive and dispersive routing beat static routing on an adverse permutation" {
    shows routing 'lossless and (f("static"; "permutation").link_Gbps | near(100))
        and f("adaptive"; "permutation").link_Gbps > 300 and r("adaptive").AdaptiveReroutes > 0
        and f("dispersive"; "permutation").link_Gbps > 390'
}

@test "PSM gains as much from adaptive and dispersive routing, and its packets are measured" {
    sed '/^to = /a transport = "psm"\nsize = 262144' "$SOURCE_DIR/util/fabric/scenarios/routing.toml" \
        >"$BATS_TEST_TMPDIR/psm.toml"
    shows "$BATS_TEST_TMPDIR/psm.toml" 'lossless
        and (f("static"; "permutation") | (.link_Gbps | near(100)) and .wait_p99_ns > 20000)
        and all(f("adaptive", "dispersive"; "permutation");
            .link_Gbps > 300 and .payload_GBps > 36 and .wait_p99_ns < 20000)'
}

@test "two limited members cannot talk" {
    shows partitions '(f("limited"; "client-to-server") | .delivered == .sent)
        and f("limited"; "client-to-client").delivered == 0
        and f("limited"; "client-to-client").sent == r("limited").PortXmitConstraintErrors
        and f("limited"; "stranger-to-server").delivered == 0
        and f("limited"; "stranger-to-server").sent == r("limited").PortRcvConstraintErrors
        and (.flows |= map(select(.variant == "all-full")) | lossless)'
}

@test "bandwidth follows the virtual fabrics' weights" {
    shows shares 'lossless and [.flows[].link_Gbps | round] == [33, 33, 33, 60, 30, 10]'
}

@test "a multicast reaches seven receivers at the full rate of each" {
    shows multicast 'lossless and (f("unicast"; "news").link_Gbps | near(100))
        and (f("multicast"; "news").link_Gbps | near(700))'
}

@test "LIDs above 65,535 work, with the longer header" {
    shows wide-lids 'lossless and (f("9B"; "across").payload_GBps | near(12.5 * 256 / 328))
        and (f("16B"; "across").payload_GBps | near(12.5 * 256 / 336))'
    shows wide-lids 'lossless and all(.nodes[]; .lid >= 1200000)' --variant 16B -o nodes
}

@test "a torus deadlocks without SC changes, as the manager foresaw, and not with them" {
    shows torus '(r("one-sc") | .deadlocked and .credit_loop != null)
        and (r("sc-changes") | .deadlocked == false and .credit_loop == null)
        and (f("sc-changes"; "tornado") | .sent == .delivered and .link_Gbps > 100)
        and (r("one-vl") | .deadlocked == false and .credit_loop == null and .routing == "up-down")
        and (f("one-vl"; "tornado") | .sent == .delivered and .link_Gbps > 100)'
}

@test "a dragonfly carries random traffic, and adaptive routing spreads that between two groups" {
    shows dragonfly 'lossless
        and all(.runs[]; .routing == "dragonfly" and .credit_loop == null and .deadlocked == false)
        and all(f("uniform", "uniform-adaptive"; "traffic").link_Gbps; near(72 * 70))
        and (f("adverse"; "traffic").link_Gbps | near(9 * 100))
        and f("adverse-adaptive"; "traffic").link_Gbps > 3900'
}

@test "PSM fills links of 200 and 400 Gb/s, alone and in an incast" {
    printf '%s\n' >own.toml 'version = 1' 'topology = { kind = "switch", hosts = 7 }' \
        'sim = { duration = "2ms", warmup = "500us" }' \
        'flow.incast = { from = "host[3-6]", to = "host2", transport = "psm", size = 1048576 }' \
        'flow.f = { from = "host0", to = "host1", transport = "psm", size = 1048576 }' \
        'variant = { 200.link.rate = 200, 400.link.rate = 400 }'
    shows own.toml 'lossless and (f("200"; "f").link_Gbps | near(200))
        and (f("400"; "f").link_Gbps | near(400))
        and f("200"; "incast").link_Gbps > 0.85 * 200 and f("400"; "incast").link_Gbps > 0.85 * 400'
}

@test "a bystander passes an incast on its own VL, and waits behind it on a shared one" {
    shows virtual-lanes 'lossless and all(f("one-vl", "two-vls"; "incast").link_Gbps; near(100))
        and f("one-vl"; "bystander").link_Gbps < 20 and f("two-vls"; "bystander").link_Gbps > 80'
    shows virtual-lanes '[.vfabrics[] | [.scs, .vls]] == [["0", "0"], ["1", "0"]]
        and ([.vls[].vl] | unique) == [0]' --variant one-vl -o vfabrics,vls
}

@test "buffers reallocated under load fill a long cable" {
    shows buffers 'lossless and f("fixed"; "stream").link_Gbps < 30
        and (f("reallocated"; "stream").link_Gbps | near(100))'
}

@test "the manager routes round a failed spine" {
    shows reroute 'r("spine-fails").sweeps == 2
        and (f("spine-fails"; "shift") | .delivered < .sent and .delivered > 0.98 * .sent)
        and f("spine-fails"; "shift").link_Gbps > 0.95 * f("whole"; "shift").link_Gbps'
}

@test "a seed replays, and another seed differs" {
    first=$(softhfi sim reroute --seed 7)
    same "$(softhfi sim reroute --seed 7)" "$first"
    [[ $first != "$(softhfi sim reroute --seed 8)" ]]
}

@test "a PSM flow that is cut off gives up, keeps its loads, and resumes with its link" {
    for size in 8 8192 50000 1000000; do
        flow=('[flow.f]' 'from = "host0"' 'to = "host1"' 'transport = "psm"' "size = $size")
        on_switch 'sim.duration = "200us"' 'event = [{ at = "100us", do = "fail link host1" }]' \
            "${flow[@]}"
        shows own.toml '(.flows[0] | .delivered < .sent) and .summary.counted_us < 2000
            and .busiest[0].load > 0.001' -o summary,busiest
        on_switch 'sim = { duration = "200ms", warmup = "120ms" }' \
            'event = [{ at = "10us", do = "fail link host1" },' \
            '{ at = "120ms", do = "restore link host1" }]' "${flow[@]}" 'load = 0.002'
        shows own.toml '.flows[0] | .delivered < .sent and .link_Gbps > 0 and .damaged == 0'
    done
}

@test "PSM's latency is that of its packets, with no time spent in the host" {
    on_switch 'sim = { duration = "2ms", warmup = "10us" }' \
        'flow.f = { from = "host0", to = "host1", size = 8, load = 0.0005 }' \
        '[variant.packets]' '[variant.psm]' 'flow.f.transport = "psm"'
    shows own.toml 'lossless and f("psm"; "f").p50_ns < f("packets"; "f").p50_ns + 10
        and f("psm"; "f").p99_ns < 2 * f("packets"; "f").p99_ns'
}

@test "a long and noisy cable gets a warning, and its slow packets are no deadlock" {
    on_switch 'link = { delay = "100us", ber = 1e-4 }' 'sim.duration = "3us"' \
        'flow.f = { from = "host0", to = "host1", size = 10240 }'
    shows own.toml 'lossless and .runs[0].deadlocked == false' 2>warnings
    has "$(<warnings)" "own.toml:3: with 2063 bit errors in a cable's round trip"
}

# The second half of each run is measured, when the buffers that filled at the start no longer help.
@test "under congestion control a bottleneck stays 85% full, at any size and with any senders" {
    cat >own.toml <<'END'
version = 1
topology = { kind = "switch", hosts = 33 }
sim = { duration = "600us", warmup = "300us" }
flow.f = { from = "host[1-2]", to = "host0" }
END
    for size in 0 64 256 1024 4096 10240; do
        for senders in 2 8 32; do
            echo "[variant.$senders-of-$size]"
            echo "flow.f = { from = 'host[1-$senders]', size = $size }"
            ((size < 1024)) || echo 'sim = { duration = "4ms", warmup = "2ms" }'
        done
    done >>own.toml
    shows own.toml 'lossless and (.flows | length == 18)
        and all(.flows[]; .becns > 0 and .link_Gbps >= 85)'
}

@test "a bottleneck stays 85% full in long runs, on long or narrow links, and under PSM" {
    on_switch 'sim = { duration = "2ms", warmup = "1ms" }' \
        'flow.f = { from = "host[1-2]", to = "host0", size = 1024 }' \
        '[variant.long-run]' 'flow.f.size = 64' 'sim = { duration = "5ms", warmup = "4ms" }' \
        '[variant.long-cable]' 'link.delay = "2us"' \
        '[variant.low-threshold]' 'flow.f.size = 8192' 'manager.marking_threshold = 4096' \
        '[variant.narrow]' 'event = [{ at = "0s", do = "fail lane host0" }]' \
        '[variant.psm-64k]' 'flow.f = { transport = "psm", size = 65536 }' \
        '[variant.psm-1m]' 'flow.f = { transport = "psm", size = 1048576 }' \
        '[variant.psm-crowd]' 'topology.hosts = 33' 'sim.duration = "4ms"' \
        'flow.f = { from = "host[1-32]", transport = "psm", size = 1048576 }'
    shows own.toml 'lossless and all(.flows[];
        .becns > 0 and .link_Gbps >= 0.85 * (if .variant == "narrow" then 75 else 100 end))'
}

@test "congestion control shortens the queues of bare packets, and protects a bystander" {
    sed '/^transport/d; /^size/d' "$SOURCE_DIR/util/fabric/scenarios/congestion.toml" >own.toml
    shows own.toml 'lossless and f("on"; "incast").link_Gbps >= 85
        and f("on"; "incast").p50_ns < f("off"; "incast").p50_ns / 4
        and f("on"; "bystander").link_Gbps > 6 * f("off"; "bystander").link_Gbps'
}

@test "a packet's headers count towards the size that may preempt" {
    on_switch 'sim.duration = "50us"' 'virtual_fabric = { bulk = {}, quick.preempts = true }' \
        'flow.bulk = { from = "host0", to = "host2" }' \
        'flow.s = { from = "host1", to = "host2", load = 0.01, virtual_fabric = "quick" }' \
        'variant = { fits.flow.s.size = 196, over.flow.s.size = 197 }'
    shows own.toml 'r("fits").Preemptions > 0 and r("over").Preemptions == 0'
}

# A packet of 8 KiB holds a link for 660 ns, and the switch and two cables add 120 ns and some LTPs.
@test "latencies are those of the links and the switch, and their tail shows the queues" {
    on_switch 'sim.duration = "5ms"' 'flow.f = { from = "host0", to = "host1", load = 0.001 }' \
        '[variant.idle]' '[variant.slow]' 'switch.latency = "1100ns"' \
        '[variant.busy]' 'flow.f.load = 0.3'
    shows own.toml 'all(f("idle"; "f") | .p50_ns, .p99_ns, .max_ns; . > 775 and . < 810)
        and (f("slow"; "f").p50_ns - f("idle"; "f").p50_ns | . > 985 and . < 1015)
        and (f("busy"; "f") | .p50_ns < 810 and .p99_ns > 1400 and .p99_ns < 3000
            and .max_ns > .p99_ns + 300 and .max_ns < 6000)'
}

@test "a script sets a bit error rate, and restores a lane, a link and a switch" {
    script() { # VARIANT FIRST SECOND
        echo "variant.$1.event = [{ at = '10us', do = '$2' }, { at = '50us', do = '$3' }]"
    }
    on_switch 'sim = { duration = "900us", warmup = "800us" }' \
        'flow.f = { from = "host1", to = "host2" }' \
        "$(script ber 'ber 1e-5 host2' 'ber 0')" \
        "$(script lane 'fail lane host2' 'restore lane host2')" \
        "$(script link 'fail link host2' 'restore link host2')" \
        "$(script switch 'fail switch switch0' 'restore switch switch0')"
    shows own.toml 'all(.flows[]; .link_Gbps > 99) and (.flows | length == 4)
        and (r("ber").LocalLinkIntegrityErrors | . > 20 and . < 80)
        and r("lane").LinkErrorRecovery == 4 and r("link").LinkDowned == 2
        and r("switch").LinkDowned == 8
        and [.flows[] | .sent == .delivered] == [true, true, false, false]'
}
