#!/usr/bin/env bats
# softhfi fabric, report and sim, and the files that they read.
# shellcheck disable=SC2016,SC2154 # Perl has variables too, Bats sets stderr, and common sets the rest

load common

cluster=$BATS_TEST_DIRNAME/cluster.txt

# refused FILE MESSAGE
refused() {
    run -1 --separate-stderr timeout 60 softhfi report --fabric "$1"
    [[ $stderr == "softhfi: $2"* ]] || {
        echo "$stderr"
        return 1
    }
}

# mistake MESSAGE LINE...: the lines start at line 3 of a file for two hosts on a switch.
mistake() {
    printf '%s\n' 'version = 1' 'topology = { kind = "switch", hosts = 2 }' "${@:2}" >bad.toml
    refused bad.toml "bad.toml:$1"
}

# bad_topology MESSAGE LINE...: the lines start at line 3, within [topology].
bad_topology() {
    printf '%s\n' 'version = 1' '[topology]' "${@:2}" >bad.toml
    refused bad.toml "bad.toml:$1"
}

# warned MESSAGE ARGUMENT...: softhfi succeeds, and its one warning starts so.
warned() {
    run -0 --separate-stderr timeout 60 softhfi "${@:2}"
    same "${stderr:0:18+${#1}}" "softhfi: warning: $1"
    same "${#stderr_lines[@]}" 1
}

@test "a check of JSON fails on empty output" {
    : >empty
    run ! holds empty true
    echo '{}' >some
    holds some true
    run ! holds some empty
}

@test "a wrong command line gets its reason and status 2" {
    while IFS='|' read -r words reason; do
        read -ra words <<<"$words"
        run -2 softhfi "${words[@]}"
        has "$output" "$reason"
    done <<'END'
sim torus reroute|not expected: reroute
sim torus --seed -1|--seed takes a whole number
sim torus --name lab|not expected
sim torus -o summary|choose its --variant
report sim|not expected: sim
report --from host0|--from requires --to
report --to host0|--to requires --from
report --svg|--svg
fabric --fabric switch:2 clear|either serve a fabric, or give one a command
END
}

@test "sections may be listed or repeated, before or after the scenario" {
    on_switch 'sim.duration = "5us"'
    softhfi sim -o nodes,links --output=vls --json -o errors own.toml >result
    holds result 'keys_unsorted[2:] == ["flows", "runs", "nodes", "links", "vls", "errors"]'
}

@test "sim lists each shipped scenario with what it shows" {
    run -0 --separate-stderr softhfi sim
    empty "$stderr"
    grep -E '^  torus +A torus deadlocks unless' <<<"$output"
}

@test "a job's words arrive as they are, whatever they look like" {
    words=('' 'a b' '[1,2]' --help -- --fabric sim)
    same "$(softhfi run --wire fabric -- printf '<%s>' "${words[@]}")" "$(printf '<%s>' "${words[@]}")"
}

@test "generators give the sizes that they promise" {
    for row in switch:48=48,1,48 director:192=192,16,384 director:768=768,64,1536 \
        torus:4x4=16,16,48 dragonfly:72=72,36,162 dragonfly:1=1,4,5 fat-tree:1024=1024,67,2056; do
        reports ".summary | [.hfis, .switches, .links] == [${row#*=}]" --fabric "${row%=*}"
    done
}

@test "a report gives a dragonfly's groups, and its three SCs and VLs" {
    reports '[.nodes[] | select(.group == 1) | .name]
        == ["switch2", "switch3", "host2", "host3"]
        and [.vfabrics[] | .scs, .vls] == ["0,1,2", "0,1,2"]' --fabric dragonfly:6 -o nodes,vfabrics
}

@test "cables can be listed, and a host's second cable is a second HFI" {
    cat >two.toml <<'END'
version = 1
[topology]
kind = "cables"
switches = ["left", "right"]
hosts = "n[08-10]"
cables = [["n[08-10]", "left"], ["n09", "right:7"], ["left:48", "right"]]
END
    reports '[.path[] | .from, .to] == ["n10", "left:3", "left:48", "right:1", "right:7", "n09/2"]' \
        --fabric two.toml --from n10 --to n09/2
}

@test "ibnetdiscover's output gives names, ports and widths" {
    reports '[.nodes[].name] == ["H-0011750100000040", "MF0;rack 1:X/U1", "S-0011750200000002",
        "S-0011750200000003", "node2", "node2/2", "node10"]
        and ([.links[] | select(.lanes == 1).from] == ["H-0011750100000040"])
        and .path[2].from == "S-0011750200000003:65"' \
        --fabric <(sed 's/<Maker>/Any/' "$cluster" | sed '/^Ca.*Any/s/#.*//') \
        -o nodes,links --from node10 --to node2/2
}

@test "ibnetdiscover's routers and aggregation nodes are no hosts, and its chassis are read" {
    reports '.summary.routing == "fat-tree" and [.links[] | "\(.from) \(.to) \(.lanes)"] == [
        "H-00000000000000b0 left:2 2", "H-00000000000000c0 left:3 4", "H-00000000000000d0 right:2 4",
        "left:1 twin 4", "left:33 top:1 4", "left:34 top:2 4", "right:1 twin/2 4",
        "right:33 top:3 4"]' --fabric "$BATS_TEST_DIRNAME/chassis.txt" -o summary,links
}

# listed FILE LINE...: writes own.toml, for that output of ibnetdiscover, with lines from line 3.
listed() {
    printf '%s\n' 'version = 1' "topology = { kind = 'ibnetdiscover', file = '$1' }" \
        "${@:2}" >own.toml
}

@test "a host's HFIs count by their devices, and only a device's name joins two adapters" {
    sed 's/hfi1_0/first/; s/hfi1_1/hfi1_0/; s/first/hfi1_1/' "$cluster" >swapped
    reports '.path[0].to == "S-0011750200000002:1"' --fabric swapped --from node2 --to node10
    reports '.path[0].to == "MF0;rack 1:X/U1:2"' --fabric "$cluster" --from node2 --to node10
    sed 's/node10 hfi1_0/storage A/; s/node2 hfi1_0/storage B/' "$cluster" >two
    reports '[.nodes[].name | select(startswith("storage"))] == ["storage A", "storage B"]
        and .path[0].from == "storage A" and .path[-1].to == "storage B"' \
        --fabric two -o nodes --from storage --to storage/2
}

@test "a file may call a node by its description's first word, or name one that is left out" {
    chassis=$BATS_TEST_DIRNAME/chassis.txt
    for row in localhost=H-00000000000000d0 'local*=H-00000000000000d0' 'twin  HCA-1/2=twin/2'; do
        listed "$chassis" "manager.host = '${row%=*}'" "jobs.hosts = ['${row%=*}']"
        reports ".summary.manager == \"${row#*=}\"" --fabric own.toml
    done
    for line in 'event = [{ at = "1us", do = "fail link right/RT" }]' 'manager.host = "*/RT"' \
        'event = [{ at = "1us", do = "ber 1e-6 right:3" }]' 'jobs.hosts = ["twin", "right/RT"]'; do
        listed "$chassis" "$line"
        warned 'own.toml:3: right/RT is a router or an aggregation node' report --fabric own.toml
    done
    listed "$chassis" 'sim.duration = "5us"' 'flow.a.to = "right/RT"' 'flow.b.to = "twin"' \
        'virtual_fabric.v.limited = "Mellanox Technologies Aggregation Node"'
    softhfi sim own.toml --json -o vfabrics >result
    holds result '[.flows[].flow] == ["b"] and .vfabrics[0].full == 0'
    serve --fabric "$chassis"
    has "$(softhfi fabric fail link right/RT)" 'Nothing was done: right/RT is a router'
}

@test "ibnetdiscover's output may come from Windows, or be named in a fabric's file" {
    mkdir site
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$cluster"; } >site/net
    printf '%s\n' 'version = 1' 'topology = { kind = "ibnetdiscover", file = "net" }' >site/f.toml
    same "$(softhfi report --fabric site/f.toml -o links)" "$(softhfi report --fabric "$cluster" -o links)"
}

@test "a mistake in ibnetdiscover's output gets its line and cause" {
    head -n 41 "$cluster" >short
    refused short 'short:21: "H-0011750100000030" is described nowhere'
    sed '30s/\[36\]/[34]/' "$cluster" >crossed
    refused crossed 'crossed:23: "S-0011750200000003" on line 28 does not have this cable'
    sed '14s/^\[2\]/[37]/' "$cluster" >port
    refused port 'port:14: "S-0011750200000001" has 36 ports, and so no port 37'
    echo 'Ca : 0x00000000000000a0 ports 2 devid 0x1013 vendid 0x2c9 "a"' >nodes
    refused nodes 'nodes:1: this list lacks the topology'
    echo "CA  9  1 0x00000000000000a1 4x EDR - SW  3  7 0x0000000000000010 ( 'a' - 's' )" >ports
    refused ports 'ports:1: this list lacks the topology'
    iconv -t UTF-16 "$cluster" >wide
    refused wide 'wide: this is UTF-16'
}

@test "a mistake in a fabric's file gets its line and cause" {
    mistake '4: unknown key "dealy": link takes ber, bit_exact, buffer, delay, mtu' '[link]' 'dealy = "1us"'
    mistake '3: unknown key "links"' '[links]'
    mistake '3: delay must be a time in quotes' 'link.delay = 5'
    mistake '3: "5 parsecs" is not a time' 'link.delay = "5 parsecs"'
    mistake '3: ber must be a number from 0 to 0.0001' 'link.ber = nan'
    mistake '3: lmc must be a whole number from 0 to 7' 'manager.lmc = -1'
    mistake '3: lmc must be a whole number' 'manager.lmc = 1.5'
    mistake '3: routing must be one of auto, shortest-path' 'manager.routing = "best"'
    mistake '3: dimension-order routing needs a torus' 'manager.routing = "dimension-order"'
    mistake '3: dragonfly routing needs groups of switches' 'manager.routing = "dragonfly"'
    mistake '3: rate must be 100, 200 or 400' 'link.rate = 300'
    mistake '3: rate must be 100, 200 or 400' 'link.rate = "200G"'
    mistake '4: no node is named "host2"' '[flow.f]' 'from = "host[0-2]"'
    mistake '5: there is no link from switch0:9' '[[event]]' 'at = "1us"' 'do = "fail link switch0:9"'
    mistake '3: event lacks at' '[[event]]' 'do = "clear"'
    mistake '3: the VLs' '[virtual_fabric.a]' 'dedicated = 139264'
    mistake '3: Error while parsing' 'seed = = 1'
    bad_topology '2: topology lacks hosts' 'kind = "switch"'
    bad_topology '2: one switch holds 48 HFIs, not 49' 'kind = "switch"' 'hosts = 49'
    bad_topology '2: these hosts make 10 groups, so each switch needs 3 global links, not 2' \
        'kind = "dragonfly"' 'hosts = 73' 'hosts_per_switch = 2' 'global_links = 2'
    bad_topology '2: a switch has 48 ports, too few for 20 hosts, 39 local links and 1 global' \
        'kind = "dragonfly"' 'hosts = 73' 'hosts_per_switch = 20'
    bad_topology '7: s:1 already has a cable, to a' 'kind = "cables"' 'switches = "s"' \
        'hosts = ["a", "b"]' 'cables = [["a", "s:1"],' '["b", "s:1"]]'
    bad_topology '2: no cables lead from a to t' 'kind = "cables"' 'switches = ["s", "t"]' \
        'hosts = ["a", "b"]' 'cables = [["a", "s"], ["b", "t"]]'
    echo 'version = 2' >new.toml
    refused new.toml 'new.toml:1: expected version = 1'
    refused fat-tree:4x4 'fat-tree:4x4: expected a size'
    refused torus: 'torus:: expected a size'
    refused absent.toml 'absent.toml: No such file'
}

@test "a key of very many parts is refused, and dots in text and comments are no parts" {
    dots=$(printf 'a.%.0s' {1..50000})
    mistake '3: a key may have at most 16 parts' "${dots}a = 1"
    mistake '3: a key may have at most 16 parts' "[${dots//a/\"a\"}a]"
    mistake '4: a key may have at most 16 parts' 'x = { y = """' "\"\"\"\", ${dots}a = 1 }"
    on_switch "# it's $dots" "[virtual_fabric.\"\\\"$dots\"]" "[multicast.'$dots\\']"
    reports '.summary.hfis == 4' --fabric own.toml
}

@test "a simulation's mistakes get their lines before any variant runs" {
    late() {
        on_switch 'sim.duration = "10s"' 'flow.f = { from = "host0", to = "host1" }' \
            '[variant.long]' '[variant.wrong]' "${@:2}"
        run -1 timeout 20 softhfi sim own.toml
        has "$output" "softhfi: own.toml:$1"
    }
    psm='flow.f.transport = "psm"'
    late '7: unknown key "dealy"' 'link.dealy = "1us"'
    late '4: host1 is no member of the virtual fabric a' "$psm" 'virtual_fabric.a.full = "host0"'
    late '4: PSM sends 9B packets' "$psm" 'manager.first_lid = 70000'
    late '8: the PSM flow g may have' 'topology.hosts = 20' \
        'flow.g = { shift = 1, transport = "psm", size = 16777216 }'
    reports '.summary.hfis == 20' --fabric own.toml --variant wrong # jobs do not use the flows
}

@test "a variant may change the topology's kind, and keeps the keys that both kinds take" {
    on_switch '[variant.torus]' 'topology = { kind = "torus", size = [2, 3] }' \
        '[variant.tree]' 'topology = { kind = "fat-tree", hosts_per_leaf = 2 }' \
        '[variant.typo]' 'topology = { kind = "torus", size = [2], hosts = 2 }'
    reports '.summary | .hfis == 6 and .switches == 6' --fabric own.toml --variant torus
    reports '.summary | .hfis == 4 and .switches > 2' --fabric own.toml --variant tree
    run -1 softhfi report --fabric own.toml --variant typo
    has "$output" 'own.toml:8: unknown key "hosts"'
}

@test "what a file says in vain gets a warning with its line" {
    on_switch 'manager.host = ["host2", "host1"]'
    warned 'own.toml:3: host names 2 hosts, and the manager runs on the first, host2' \
        report --fabric own.toml
    on_switch 'jobs.hosts = []'
    warned 'own.toml:3: hosts names no host' run --wire fabric --fabric own.toml -- true
    on_switch 'sim.duration = "5us"' 'flow.f = { uniform = true, shift = 2 }' \
        '[variant.a]' '[variant.b]'
    warned 'own.toml:4: a uniform flow ignores its shift' sim own.toml
}

@test "an event after the duration gets a warning, and does not happen in the drain" {
    on_switch 'flow.f = { from = "host0", to = "host1" }' \
        'event = [{ at = "1002us", do = "clear" }]'
    warned 'own.toml:4: this event comes after sim.duration' sim own.toml --json
    holds <(echo "$output") '.runs[0].PortXmitPkts == 2 * .flows[0].sent'
    run -0 --separate-stderr softhfi report --fabric own.toml
    empty "$stderr"
}

@test "an option that is given in vain gets a warning" {
    warned '--name is ignored' report --name other --fabric switch:2
    warned 'with no scenario' sim --seed 2
    warned '--from names 4 hosts' report --fabric switch:4 --from 'host*' --to host1
    warned '--to names 2 hosts' sim switch:4 --from host0 --to 'host[2-3]'
    serve
    warned '--variant is ignored' report --variant other
    warned '--to names 2 hosts, and the path is that of the first, host2' \
        report --from host0 --to 'host[2-3]'
    run -0 --separate-stderr softhfi report --fabric switch:2 --from host0 --to host1
    empty "$stderr"
}

@test "an absurd size is refused" {
    refused fat-tree:1000000000 'fat-tree:1000000000:1: hosts must be a whole number from 1 to 32768'
    refused torus:4000x4000 'torus:4000x4000:1: a torus has at least 2 switches each way, and at most 4096'
    refused torus:200 'torus:200:1: switch62 is 63 hops from the fabric manager'
    refused /dev/zero "/dev/zero: the file may have at most 64 MiB"
    bad_topology '4: "n[0-4000000000]" names more than' 'kind = "cables"' 'hosts = "n[0-4000000000]"'
    bad_topology '5: the forwarding tables would have over' 'kind = "fat-tree"' 'hosts = 20000' \
        '[manager]' 'lmc = 7'
}

@test "vfabrics gives each virtual fabric's lanes, key, members and buffers" {
    printf '%s\n' 'version = 1' 'topology = { kind = "torus", size = [4] }' \
        '[virtual_fabric.usual]' '[virtual_fabric.quick]' 'full = "host0"' 'limited = "host[1-2]"' \
        'weight = 3' 'priority = "high"' 'preempts = true' 'traffic_class = "low-latency"' \
        'dedicated = 12800' 'shared = 640' >own.toml
    reports '.vfabrics == [
        {name: "usual", traffic_class: "none", sl: 0, scs: "0,1", vls: "0,1", pkey: "0x0001",
         full: 4, limited: 0, weight: 1, priority: "low", preempts: false, dedicated: 10368,
         shared: 139264},
        {name: "quick", traffic_class: "low-latency", sl: 1, scs: "2,3", vls: "2,3", pkey: "0x0002",
         full: 1, limited: 2, weight: 3, priority: "high", preempts: true, dedicated: 12800,
         shared: 640}]' --fabric own.toml -o vfabrics
}

@test "the default buffers hold 13 virtual fabrics, or 6 in a torus" {
    for row in 'kind = "switch", hosts = 2:13' 'kind = "torus", size = [3]:6'; do
        printf '%s\n' 'version = 1' "topology = { ${row%:*} }" >own.toml
        seq -f '[virtual_fabric.v%g]' "${row#*:}" >>own.toml
        reports ".vfabrics | length == ${row#*:}" --fabric own.toml -o vfabrics
        echo '[virtual_fabric.extra]' >>own.toml
        refused own.toml "own.toml:3: the VLs' dedicated space"
    done
}

@test "names stay text in JSON and SVG" {
    LC_ALL=C sed 's/node10/caf\xe9/; s/rack/\xef\xbf\xbf/' "$cluster" >latin
    softhfi sim latin --json -o nodes --svg load.svg >result
    holds result '[.nodes[].name] | any(. == "<Maker> & \"Sons\" adapter") and any(. == "caf\ufffd")'
    xmllint --xpath '//*[local-name() = "text"]/text()' load.svg | grep -q '&lt;Maker&gt; &amp;'
}

@test "the drawing colours links by load" {
    softhfi sim routing --variant static --svg load.svg -o busiest --json >result
    holds result '.busiest[0].from == "leaf0:5" and .busiest[0].load > 0.99'
    colour() {
        xmllint --xpath "string(//*[starts-with(*[1], '$1 to')][@stroke]/@stroke)" load.svg
    }
    [[ $(colour leaf0:5) == '#c'[89a][12]* && $(colour leaf0:6) == '#c8cdd4' ]]
}

@test "the drawing has room for long names" {
    long=a-name-as-long-as-those-of-real-switches
    sed "s/MF0/$long/; s/node10/$long/" "$cluster" >named
    softhfi report --fabric named --svg load.svg
    # At 11 pixels, letters are over 5 wide.
    value() { xmllint --xpath "string($1)" load.svg | tr -c '0-9' ' '; }
    read -r box <<<"$(value "//*[starts-with(*[2], '$long;')]/*[1]/@width")"
    read -r _ top <<<"$(value "//*[*[2] = '$long']/@transform")"
    read -r _ _ _ height <<<"$(value '/*/@viewBox')"
    ((box > 5 * ${#long} && top > 0 && height - top > 5 * ${#long}))
}

@test "a drawing neither overwrites its input nor loses the results" {
    printf '%s\n' 'version = 1' 'topology = { kind = "switch", hosts = 2 }' >two.toml
    run -2 softhfi sim two.toml --svg ./two.toml
    grep -q topology two.toml
    run -1 softhfi sim two.toml --svg nowhere/load.svg
    [[ $output == *uniform* ]]
}

@test "a served fabric takes commands, and reports what became of them" {
    serve
    softhfi fabric fail lane host3
    softhfi fabric fail link leaf0 spine0
    softhfi fabric ber 1e-6 leaf1:5
    reports '(.summary | .links_down == 1 and .links_narrowed == 1 and .sweeps == 2)
        and ([.links[] | select(.ber > 0).from] == ["leaf1:5"])
        and all(.routes[]; .from != "leaf0:5") and .path[1].to == "spine1:1"
        and any(.errors[]; . == {port: "spine0:1", counter: "LinkDowned", count: 1})' \
        -o summary,links,routes,errors --from host0 --to host4
    softhfi fabric fail switch spine1
    run -1 softhfi report --from host0 --to host4
    [[ $output == 'softhfi: no route leads from host0 to host4' ]]
    softhfi fabric restore switch spine1
    softhfi fabric restore link leaf0:5
    softhfi fabric restore lane host3
    softhfi fabric clear
    reports '.errors == [] and all(.links[]; .state == "Active" and .lanes == 4)' -o errors,links
    softhfi fabric stop
    wait "$server"
    run -1 softhfi report
    [[ $output == *'is being served: start one with softhfi fabric'* ]]
}

@test "the figures of a simulation and of a live fabric are called modelled, in text, JSON and SVG" {
    on_switch 'sim.duration = "5us"'
    serve
    for command in 'sim own.toml' report 'run --fabric own.toml -- softhfi report'; do
        read -ra words <<<"$command"
        [[ $command == sim* ]] || words+=(-o summary)
        has "$(softhfi "${words[@]}" --svg load.svg)" 'All times and rates are modelled.'
        has "$(<load.svg)" 'Modelled load'
        holds <(softhfi "${words[@]}" --json) '.modelled == true'
    done
}

@test "a served fabric refuses bad commands and a second server, and goes on" {
    serve --fabric fat-tree:1024
    run -1 softhfi fabric fail link leaf0
    [[ $output == 'softhfi: there are 48 links from leaf0: name one by its port, such as leaf0:1' ]]
    run -1 softhfi fabric ber 0.5
    [[ $output == *'a rate from 0 to 0.0001'* ]]
    run -1 softhfi fabric explode
    run -1 softhfi report -o gossip
    run -2 softhfi report --seed 1
    run -1 softhfi fabric
    [[ $output == *'is being served already' ]]
    reports '.ports | length == 4112' -o ports
}

# as_user UID PERL: runs it with a socket S, and in $name the address of this test's fabric.
as_user() {
    setpriv --reuid "$1" perl -MSocket -e '
        socket(S, AF_UNIX, SOCK_SEQPACKET, 0) or die $!;
        $name = pack("S a*", AF_UNIX, "\0softhfi-fabric/0/$ENV{FI_SOFTHFI_FABRIC}");
        $| = 1; $SIG{PIPE} = "IGNORE";' -e "$2"
}

@test "a served fabric obeys its own user, and no other" {
    setpriv --reuid 65534 true || skip "only root can be another user"
    serve
    protocol=$(sed -n 's/.* fabric_protocol = \([0-9]*\);/\1/p' \
        "$SOURCE_DIR/prov/packet/fabric_messages.hpp")
    fail_host0='connect(S, $name) or die $!;
        send(S, pack("L L (Z*)*", '$protocol', 1, "fail", "link", "host0"), 0);
        print sysread(S, $answer, 8) ? "answered" : "ignored"'
    same "$(as_user 65534 "$fail_host0")" ignored
    reports '.summary.links_down == 0'
    same "$(as_user 0 "$fail_host0")" answered
    reports '.summary.links_down == 1'
}

@test "a fabric that another user serves under our name is not used" {
    setpriv --reuid 65534 true || skip "only root can be another user"
    export FI_SOFTHFI_FABRIC=test-$BASHPID-$RANDOM
    as_user 65534 'alarm 120; bind(S, $name) and listen(S, 1) or die $!; print "listening";
        accept(C, S); print " and got ", sysread(C, $request, 99)' >stranger 3>&- &
    eventually grep -qs listening stranger
    run -1 softhfi report
    has "$output" 'is served by another user'
    wait $!
    same "$(<stranger)" 'listening and got 0'
}
