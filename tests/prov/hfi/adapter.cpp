#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>
#include <set>

using namespace softhfi;
using namespace softhfi::test;
using namespace softhfi::packet;

namespace {

// Two connected endpoints.
struct Pair {
    explicit Pair(const Setup &setup = {}) : sender(rig.add(setup)), receiver(rig.add(setup)) {
        Buffer nothing;
        cr_assert(
            rig.finish({&sender.send(receiver, nothing, 99), &receiver.receive(nothing, 99)}));
    }

    Rig rig;
    Node &sender;
    Node &receiver;
};

// Opens a chunk for a transfer, and keeps from it all of its packets but the first, which is
// delivered as `tamper` leaves it. Returns whether any byte was placed.
bool places_after(Pair &pair, const std::function<void(Header &)> &tamper) {
    const Buffer message = patterned(100000, 1);
    const Buffer blank(message.size(), std::byte{0xEE});
    Buffer room = blank;
    unsigned seen = 0;
    pair.rig.intercept([&](Address, Header &header, Time &) {
        if (header.expected() && seen == 0)
            tamper(header);
        return !header.expected() || seen++ == 0;
    });
    pair.sender.send(pair.receiver, message);
    pair.receiver.receive(room);
    cr_assert(pair.rig.run_until([&] { return seen > 0; }));
    pair.rig.run_for(10us);
    return room != blank;
}

// The headers of a transfer's expected packets.
std::vector<Header> expected_headers(bool ahg, uint32_t mtu, uint64_t &ahg_headers) {
    Rig rig;
    rig.network.mtu = mtu;
    rig.network.capacity = 8 << 20;
    Node &sender = rig.add({.config = {.ahg = ahg}});
    Node &receiver = rig.add();
    std::vector<Header> headers;
    rig.intercept([&](Address, Header &header, Time &) {
        if (header.expected())
            headers.push_back(header);
        return true;
    });
    const Buffer message = patterned(3000001, 2);
    Buffer room(message.size());
    cr_assert(rig.finish({&sender.send(receiver, message), &receiver.receive(room)}));
    cr_assert(room == message);
    ahg_headers = sender.counters.ahg_headers;
    return headers;
}

void move_eight_windows(Pair &pair) {
    std::vector<Buffer> messages;
    std::vector<Buffer> rooms(8, Buffer(65536));
    std::vector<const Outcome *> outcomes;
    for (Buffer &room : rooms) {
        const Buffer &message = messages.emplace_back(patterned(room.size(), messages.size()));
        outcomes.push_back(&pair.receiver.receive(room));
        outcomes.push_back(&pair.sender.send(pair.receiver, message));
    }
    cr_assert(pair.rig.finish(outcomes));
    cr_expect(rooms == messages);
    cr_expect_eq(pair.sender.counters.sdma_packets, 64U);
}

} // namespace

TestSuite(adapter, .timeout = 240);

Test(adapter, editing_the_rsm_map_redirects_traffic) {
    Pair pair;
    hfi::Rsm &rsm = pair.receiver.engine->transport.adapter().rsm();
    const uint16_t tag_offset = psm::field::tag * 64;
    rsm.set_rule(3, hfi::RsmRule{.matches = {{{hfi::Rsm::opcode_offset, 0xFF,
                                               static_cast<uint8_t>(Opcode::tiny)}}},
                                 .extracts = {{{tag_offset, 1}}},
                                 .map_offset = 8});

    // Which of contexts 2, 3 and 5 a message with this tag comes to.
    const auto context_for = [&](uint64_t tag) {
        const std::array<unsigned, 3> contexts{2, 3, 5};
        std::vector<Outcome *> receives;
        receives.reserve(contexts.size());
        for (const unsigned context : contexts)
            receives.push_back(&pair.receiver.receive({}, {tag, 0, 0}, context));
        pair.sender.send(pair.receiver, Buffer{}, tag);
        pair.rig.run_for(1ms);
        cr_assert_eq(std::ranges::count_if(receives, &Outcome::done), 1);
        return contexts[static_cast<size_t>(std::ranges::find_if(receives, &Outcome::done) -
                                            receives.begin())];
    };
    rsm.set_map(8, 2);
    rsm.set_map(9, 3);
    cr_expect_eq(context_for(10), 2U);
    cr_expect_eq(context_for(11), 3U);
    rsm.set_map(9, 5);
    cr_expect_eq(context_for(13), 5U);
    cr_expect_eq(context_for(14), 2U);
}

Test(adapter, rendezvous_depends_on_the_rsm_map) {
    Pair pair;
    pair.sender.engine->transport.adapter().rsm().set_map(
        0, 0); // grants now come to a message context
    const Buffer message(100000);
    Buffer room(message.size());
    cr_expect_not(
        pair.rig.finish({&pair.sender.send(pair.receiver, message), &pair.receiver.receive(room)}));
    cr_expect_eq(pair.receiver.counters.tid_bytes, 0U);
}

Test(adapter, an_rsm_rule_cannot_read_past_the_header) {
    hfi::Rsm rsm;
    cr_expect_any_throw(rsm.set_rule(hfi::rsm_rules, hfi::RsmRule{}));
    const hfi::RsmRule too_far{.extracts = {{{header_bytes * 8 - 7, 8}}}};
    cr_expect_any_throw(rsm.set_rule(0, too_far));
}

Test(adapter, a_sound_expected_packet_is_placed_and_its_header_suppressed) {
    Pair pair;
    cr_expect(places_after(pair, [](Header &) {}));
    cr_expect_eq(pair.receiver.counters.headers_suppressed, 1U);
}

Test(adapter, a_chunk_opens_memory_only_while_its_own_entries_are_valid) {
    Counters counters;
    hfi::TidArray tids(wire::tid_table_entries, counters);
    const hfi::Channel sender;
    Buffer room(3 * hfi::tid_entry_bytes + 5);
    const hfi::TidChunk chunk = tids.open(sender, room);
    const hfi::TidChunk other = tids.open(sender, room);
    const IoList memory = chunk.memory_in(tids.entries());
    cr_expect(memory.size() == room.size() && memory.pieces()[0].iov_base == room.data());

    hfi::TidChunk forged = chunk;
    ++forged.size;
    cr_expect_eq(forged.memory_in(tids.entries()).size(), 0U);
    forged = chunk;
    forged.entries[1] = other.entries[1];
    cr_expect_eq(forged.memory_in(tids.entries()).size(), 0U);
    forged.entries[1] = wire::tid_table_entries;
    cr_expect_eq(forged.memory_in(tids.entries()).size(), 0U);
    tids.close(chunk);
    cr_expect_eq(chunk.memory_in(tids.entries()).size(), 0U);
}

Test(adapter, a_stale_generation_places_no_byte) {
    Pair pair;
    cr_expect_not(places_after(pair, [](Header &header) {
        header.set<bth::Generation>(header.get<bth::Generation>() - 1);
    }));
    cr_expect_eq(pair.receiver.counters.generation_errors, 1U);
}

Test(adapter, an_invalid_tid_places_no_byte) {
    const std::array<std::function<void(Header &)>, 4> mistakes{
        [](Header &header) { header.set<kdeth::Tid>(40); },   // not programmed
        [](Header &header) { header.set<kdeth::Tid>(1000); }, // past the array
        [](Header &header) { header.set<kdeth::TidControl>(3); },
        [](Header &header) { // past the entry's end
            header.set<kdeth::Offset>(kdeth::Offset::max);
            header.set<software::RunningOffset>(kdeth::Offset::max * 4);
        }};
    for (const auto &mistake : mistakes) {
        Pair pair;
        cr_expect_not(places_after(pair, mistake));
        cr_expect_eq(pair.receiver.counters.tid_errors, 1U);
    }
}

Test(adapter, ahg_headers_equal_those_built_without_it) {
    for (const uint32_t mtu : {1472U, 9000U}) {
        uint64_t generated = 0;
        uint64_t none = 0;
        const std::vector<Header> with = expected_headers(true, mtu, generated);
        cr_expect(with == expected_headers(false, mtu, none));
        cr_expect_gt(generated, with.size() * 3 / 4);
        cr_expect_eq(none, 0U);
    }
}

// Seven packets fill a burst, so eight chunks of eight would take 16 if none ran on.
Test(adapter, a_burst_runs_on_into_the_next_window) {
    Pair pair;
    std::set<uint64_t> bursts;
    pair.rig.intercept([&](Address, Header &header, Time &) {
        if (header.expected())
            bursts.insert(pair.rig.network.sends);
        return true;
    });
    move_eight_windows(pair);
    cr_expect_leq(bursts.size(), 12U);
}

Test(adapter, a_burst_that_is_cut_short_anywhere_goes_on_from_there) {
    for (size_t most = 1; most < 7; ++most) {
        Pair pair;
        pair.rig.network.most_a_send = most;
        move_eight_windows(pair);
        cr_expect_eq(pair.receiver.counters.tid_bytes, 8U * 65536);
        cr_expect_eq(pair.sender.counters.windows_repaired, 0U);
    }
}

Test(adapter, one_tid_entry_and_the_fewest_credits_move_64_mib) {
    Pair pair({.config = {.tid_entries = 1, .pio_blocks = hfi::fewest_pio_blocks}});
    const Buffer message = patterned(size_t{64} << 20, 3);
    Buffer room(message.size());
    cr_assert(
        pair.rig.finish({&pair.sender.send(pair.receiver, message), &pair.receiver.receive(room)}));
    cr_expect(std::memcmp(room.data(), message.data(), room.size()) == 0);
    cr_expect_eq(pair.receiver.counters.tid_entries, pair.receiver.counters.tid_windows);
    cr_expect_geq(pair.receiver.counters.tid_windows, message.size() / hfi::tid_entry_bytes);

    // An eager message has to go through the eight blocks too.
    const uint64_t packets = pair.sender.counters.pio_packets;
    cr_assert(pair.rig.finish(
        {&pair.sender.send(pair.receiver, {message.data(), 60000}), &pair.receiver.receive(room)}));
    cr_expect_geq(pair.sender.counters.pio_packets - packets, 60000U / 192);
}

Test(adapter, a_packet_with_another_key_is_counted_and_dropped) {
    Pair pair;
    unsigned seen = 0;
    pair.rig.intercept([&](Address, Header &header, Time &) {
        if (header.opcode() == Opcode::tiny && ++seen == 1)
            header.set<kdeth::JKey>(header.get<kdeth::JKey>() ^ 1);
        else if (header.opcode() == Opcode::tiny && seen == 2)
            header.set<bth::PKey>(0x8002);
        return true;
    });
    Buffer room(4);
    cr_assert(pair.rig.finish(
        {&pair.sender.send(pair.receiver, patterned(4, 4)), &pair.receiver.receive(room)}));
    cr_expect_eq(seen, 3U);
    cr_expect_eq(pair.receiver.counters.jkey_errors, 1U);
    cr_expect_eq(pair.receiver.counters.pkey_errors, 1U);
}

Test(adapter, two_limited_members_cannot_talk) {
    Rig rig;
    Node &full = rig.add();
    Node &limited = rig.add({.config = {.pkey = 0x0001}});
    Node &other = rig.add({.config = {.pkey = 0x0001}});
    Buffer nothing;
    cr_expect(rig.finish({&limited.send(full, nothing), &full.receive(nothing)}));
    cr_expect_not(rig.finish({&limited.send(other, nothing)}, 40s));
    cr_expect_gt(other.counters.pkey_errors, 0U);
    cr_expect_eq(other.counters.messages_received, 0U);
}

Test(adapter, a_send_context_refuses_a_packet_in_another_name) {
    Pair pair;
    psm::Peer &peer = pair.sender.peer(pair.receiver);
    Header header = peer.header(Opcode::error_check);
    header.set<lrh::Slid>(1);
    const uint64_t packets = pair.sender.counters.pio_packets;
    pair.sender.engine->transport.adapter().send(peer, header, {});
    cr_expect_eq(pair.sender.counters.send_errors, 1U);
    cr_expect_eq(pair.sender.counters.pio_packets, packets);
}
