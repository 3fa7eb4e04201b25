// Other jobs, other programs, and datagrams that are stale or spoilt.

#include "tests/support/network.hpp"
#include "tests/support/scenario.hpp"

#include <algorithm>
#include <cstring>

namespace softhfi::test {
namespace {

Endpoint endpoint_of_job(std::string_view key) {
    set_variable("FI_SOFTHFI_JOB_KEY", std::string(key));
    return Endpoint();
}

void require_kept_apart(const Endpoint &first, const Endpoint &second) {
    const std::array receives{&first.receive({}), &second.receive({})};
    for (const uint64_t level : {FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE}) {
        first.send(second, {.flags = level}).fails_with(FI_EACCES);
        second.send(first, {.flags = level}).fails_with(FI_EACCES);
    }
    for (Operation *received : receives)
        require(!received->done(), "nothing arrives");
    ok(fi_cancel(first.id(), receives[0]));
    ok(fi_cancel(second.id(), receives[1]));
}

SCENARIO(job_keys, admit_the_same_job_and_no_other, plain_wires) {
    const Endpoint keyless;
    const Endpoint alice = endpoint_of_job("the first job's key, which is long: 1");
    const Endpoint bob = endpoint_of_job("the first job's key, which is long: 1");
    const Endpoint intruder = endpoint_of_job("the first job's key, which is long: 2");
    require_kept_apart(alice, intruder);
    require_kept_apart(bob, keyless);
    transfer(alice, bob, {.size = rendezvous_size});
}

SCENARIO(job_keys, an_endpoints_auth_key_takes_their_place, plain_wires) {
    const Options keyed{.auth_key = std::string("binary\0key number 1", 19)};
    const Endpoint plain = endpoint_of_job("a key in the environment");
    const Endpoint alice(keyed), intruder({.auth_key = std::string("binary\0key number 2", 19)});
    set_variable("FI_SOFTHFI_JOB_KEY", "another key in the environment");
    const Endpoint bob(keyed);
    transfer(alice, bob);
    require_kept_apart(alice, intruder);
    require_kept_apart(bob, plain);
}

SCENARIO(job_keys, are_in_no_datagram, udp_wire) {
    constexpr std::string_view key = "0123456789abcdef0123456789abcdef";
    need_own_network();
    const Tap tap;
    transfer(endpoint_of_job(key), endpoint_of_job(key), {.size = rendezvous_size});
    linger(1);
    require_ge(tap.seen.size(), 4);
    for (const Tap::Seen &datagram : tap.seen)
        for (const std::string_view part :
             {key.substr(0, 8), std::string_view("\x01\x23\x45\x67\x89\xab")})
            require(memmem(datagram.payload.data(), datagram.payload.size(), part.data(),
                           part.size()) == nullptr,
                    "no part of the key is sent");
}

SCENARIO(ports, endpoints_keep_to_the_range_until_it_is_full, plain_wires) {
    need_own_network();
    set_variable("FI_SOFTHFI_PORTS", "7000-7003");
    const Datagrams squatter(7001);
    const Endpoint first, second, third;
    std::array ports{first.name().port(), second.name().port(), third.name().port()};
    std::ranges::sort(ports);
    require(ports == std::array<uint16_t, 3>{7000, 7002, 7003}, "the free ports are used");
    transfer(first, third);

    Domain &domain = first.domain();
    Owned<fid_ep> fourth;
    const std::string complaint = stderr_of([&] {
        require_error(fi_endpoint(domain.domain, domain.info, fourth.out(), nullptr),
                      FI_EADDRINUSE);
    });
    require_contains(complaint, "FI_SOFTHFI_PORTS");
}

uint64_t datagrams_dropped(const Statistics &counted) {
    uint64_t sum = 0;
    for (const char *reason : {"short_packets", "icrc_errors", "hcrc_errors", "stray_packets",
                               "header_errors", "duplicates"})
        sum += counted[reason];
    return sum;
}

SCENARIO(strays, of_any_length_are_counted_and_dropped, plain_wires) {
    Endpoint alice, bob;
    const Datagrams stranger;
    const Operation &wild = bob.receive({.kind = FI_MSG});
    uint64_t count = 0;
    for (size_t size = 0; size < 60'000; size += 1 + size / 16, ++count) {
        stranger.send(bob, pattern(size, size));
        transfer(alice, bob, {.size = protocol_sizes.at(count % 3)});
    }
    linger(300);
    require(!wild.done(), "none became a message");
    const Statistics counted = bob.close();
    require_ge(datagrams_dropped(counted), running_on(udp_wire) ? count : 0);
    require_eq(counted["peers_failed"], 0);
}

// Records real traffic, and plays it back from its own sender's port after `spoil`.
void replay(const Tap &tap, size_t count, void (*spoil)(Bytes &, Rng &)) {
    Rng rng(1);
    for (size_t index = 0; index < count; ++index) {
        Tap::Seen datagram = tap.seen[index];
        spoil(datagram.payload, rng);
        Tap::forge(datagram);
        Polled::poll_all();
    }
}

void converse(const Endpoint &alice, const Endpoint &bob, uint64_t serial) {
    for (int round = 0; round < 5; ++round)
        for (const size_t size : {tiny_size, short_size, eager_size, size_t{70'000}}) {
            transfer(alice, bob, {.size = size, .serial = serial});
            transfer(bob, alice, {.size = size, .serial = serial});
        }
}

SCENARIO(strays, copies_cut_or_corrupt_from_a_real_peer_change_nothing, udp_wire) {
    need_own_network();
    const Tap tap;
    Endpoint alice, bob;
    converse(alice, bob, 1);
    const size_t count = tap.seen.size();
    replay(tap, count, [](Bytes &, Rng &) {});
    replay(tap, count, [](Bytes &bytes, Rng &rng) { bytes.resize(rng.below(bytes.size())); });
    replay(tap, count, [](Bytes &bytes, Rng &rng) {
        bytes[rng.below(std::min<size_t>(bytes.size(), 64))] ^= 1U << rng.below(8);
    });
    converse(alice, bob, 2);
    const Statistics counted = bob.close();
    require_eq(counted["messages_received"], 40);
    require_eq(counted["peers_failed"], 0);
    require_ge(datagrams_dropped(counted), count); // half of three times as many came to bob
}

SCENARIO(strays, of_an_earlier_endpoint_do_not_reach_its_successor, udp_wire) {
    need_own_network();
    const Tap tap;
    const Endpoint lasting;
    Name name;
    {
        const Endpoint earlier;
        name = earlier;
        converse(lasting, earlier, 1);
    }
    linger();
    const size_t count = tap.seen.size();
    Endpoint successor({.name = name});
    transfer(successor, lasting);
    replay(tap, count, [](Bytes &, Rng &) {});
    converse(lasting, successor, 2);
    require_eq(successor.close()["messages_received"], 20);
}

} // namespace
} // namespace softhfi::test
