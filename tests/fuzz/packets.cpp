// The packet receive path under libFuzzer. The input is packets from a connected peer, to an
// endpoint that has receives posted, rendezvous under way in both directions, and a memory region.
//
//   byte: what to mend (see below)   two bytes: payload size   header from the BTH on   payload
#include "tests/prov/psm/rig.hpp"

using namespace softhfi;
using namespace softhfi::test;
using namespace softhfi::packet;

namespace {

// Mending gets a packet past the checks that random bytes would never pass.
enum Unmended : uint8_t { checksums = 1, keys = 2, sequences = 4, context = 8 };

Header mended(Header header, uint8_t unmended, const psm::Peer &theirs, const psm::Peer &ours) {
    if ((unmended & keys) == 0) {
        header.set<bth::PKey>(theirs.blank.get<bth::PKey>());
        header.set<kdeth::Version>(kdeth::version);
        header.set<kdeth::JKey>(theirs.blank.get<kdeth::JKey>());
        header.set<software::Connection>(theirs.blank.get<software::Connection>());
    }
    if ((unmended & sequences) == 0 && ours.reliability && !header.expected()) {
        header.set<bth::Psn>(ours.reliability->received.next_psn() + header.get<bth::Psn>() % 4);
        header.set<psm::field::MessageSequence>(ours.receive_sequence);
        header.set<transport::field::AckPsn>(ours.reliability->sent.next_psn() -
                                             header.get<transport::field::AckPsn>() % 8);
    }
    if ((unmended & context) == 0) {
        header.set_opcode(static_cast<Opcode>(0xC0 | header.get<bth::Opcode>() % 32));
        header.set<bth::Context>(header.expected() ? hfi::protocol_context : 0);
    }
    return header;
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    std::array<Buffer, 5> buffers{Buffer(3000), Buffer(3000), Buffer(100), Buffer(9000),
                                  Buffer(9000)};
    Rig rig;
    rig.network.mtu = 1472;
    const Setup small{.config = {.pio_blocks = 64},
                      .tuning = {.limits = {.most_unexpected = 8, .most_unexpected_bytes = 4096}}};
    Node &victim = rig.add(small);
    Node &peer = rig.add(small);
    victim.regions[0] = std::make_shared<psm::MemoryRegion>(psm::MemoryRegion{
        reinterpret_cast<uintptr_t>(buffers[3].data()), buffers[3].size(), 0, true, true});
    victim.send(peer, buffers[0], 1, psm::option::await_match);
    peer.send(victim, buffers[0], 1, psm::option::await_match);
    rig.run_until([&] { return victim.counters.messages_received > 0; });
    rig.asleep = {&peer};
    victim.receive(buffers[1], 1);
    victim.receive(buffers[2], 0);
    const psm::Target target{0, buffers[4].size(), 0};
    victim.engine->read(victim.peer(peer), victim.operation(),
                        {buffers[4].data(), buffers[4].size()}, {&target, 1});

    Bytes input = std::as_bytes(std::span(data, size));
    uint8_t unmended = 0;
    uint16_t length = 0;
    std::array<uint64_t, 6> words{};
    while (take(input, unmended) && take(input, length) && take(input, words)) {
        const Bytes payload =
            input.first(std::min({input.size(), size_t{length}, max_payload_bytes}));
        input = input.subspan(payload.size());
        Header header = peer.peer(victim).blank;
        std::ranges::copy(words, header.words.begin() + 1);
        Buffer datagram =
            sealed(mended(header, unmended, peer.peer(victim), victim.peer(peer)), payload);
        if ((unmended & checksums) != 0)
            datagram.assign(payload.begin(), payload.end());
        rig.network.inject(peer.address, victim.address, datagram);
        rig.run_for(4us);
    }
    victim.receive(buffers[2], 2);
    rig.run_for(1ms);
    return 0;
}
