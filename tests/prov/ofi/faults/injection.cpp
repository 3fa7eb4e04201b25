// FI_SOFTHFI_FAULTS, and FI_SOFTHFI_CAPTURE as Wireshark reads it.

#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

#include <map>

namespace softhfi::test {
namespace {

SCENARIO(injection, each_kind_of_fault_happens_and_is_repaired, plain_wires) {
    for (const auto &[faults, symptom] : {std::pair{"drop=0.1", "retransmits"},
                                          {"dup=0.1", "duplicates"},
                                          {"reorder=0.1", "out_of_order"},
                                          {"corrupt=0.1", "icrc_errors"}}) {
        const Trace trace(faults);
        set_variable("FI_SOFTHFI_FAULTS", faults + std::string(",seed=7"));
        Endpoint alice, bob;
        constexpr uint64_t count = 200;
        const auto nth = [](uint64_t serial) {
            return Message{.size = protocol_sizes.at(serial % 50 == 0 ? 3 : serial % 3),
                           .serial = serial};
        };
        for (uint64_t serial = 0; serial < count; ++serial)
            alice.send(bob, nth(serial));
        for (uint64_t serial = 0; serial < count; ++serial)
            bob.expect(nth(serial));
        flush(bob, alice);

        const Statistics sender = alice.close(), receiver = bob.close();
        require_ge(sender["faults_injected"], 1);
        require_ge(sender[symptom] + receiver[symptom], 1);
        require_eq(receiver["messages_received"], count);
    }
}

SCENARIO(injection, a_sender_without_faults_talks_to_one_with_them, plain_wires) {
    const Endpoint sound;
    set_variable("FI_SOFTHFI_FAULTS", "drop=0.05,corrupt=0.05");
    const Endpoint faulty;
    for (const size_t size : protocol_sizes) {
        transfer(sound, faulty, {.size = size});
        transfer(faulty, sound, {.size = size});
    }
}

struct Decoded {
    uint64_t opcode;
    uint64_t psn;
};

// The first packet with each tag. Fails if Wireshark finds fault with any packet at all.
std::map<uint64_t, Decoded> decode_by_tag(const std::string &file) {
    const std::string table =
        shell("tshark -n -r " + file +
              " -T fields -E occurrence=f -e opa.bth.opcode -e opa.bth.psn"
              " -e opa.psm.tag -e _ws.malformed -e _ws.expert.message 2>/dev/null");
    std::map<uint64_t, Decoded> packets;
    for (const std::string &line : split(table, '\n')) {
        const Trace trace(line);
        require(line.ends_with("\t\t"), "nothing is malformed or doubtful");
        const std::vector<std::string> fields = split(line, '\t');
        const Decoded packet{std::stoull(fields.at(0), nullptr, 0),
                             std::stoull(fields.at(1), nullptr, 0)};
        if (!fields.at(2).empty())
            packets.emplace(std::stoull(fields[2], nullptr, 0), packet);
    }
    return packets;
}

SCENARIO(capture, tshark_decodes_what_was_sent, plain_wires) {
    constexpr uint64_t first_tag = 0x0123'4567'89ab'0000;
    constexpr uint64_t tiny = 0xc1, short_message = 0xc2, eager = 0xc3, request_to_send = 0xc5;
    constexpr std::array<std::pair<size_t, uint64_t>, 7> plan{{{0, tiny},
                                                               {8, tiny},
                                                               {9, short_message},
                                                               {1001, short_message},
                                                               {3, tiny},
                                                               {eager_size + 1, eager},
                                                               {rendezvous_size, request_to_send}}};
    need_program("tshark");
    const ScratchDirectory directory;
    set_variable("FI_SOFTHFI_CAPTURE", directory.path());
    Endpoint alice({.caps = one_sided_caps}), bob({.caps = one_sided_caps});
    for (uint64_t index = 0; index < plan.size(); ++index)
        transfer(alice, bob,
                 {.size = plan.at(index).first, .tag = first_tag + index, .data = index});
    for (const size_t size : protocol_sizes) { // and every other kind of packet
        const RegisteredBuffer exposed(bob, size);
        write_to(alice, exposed.start, {.size = size, .flags = delivered}).succeeds();
        read_from(alice, exposed.start, size).succeeds();
    }
    alice.close();
    bob.close();

    const std::vector<std::string> files = list_directory(directory.path());
    require_eq(files.size(), 2);
    std::map<uint64_t, Decoded> packets;
    for (const std::string &file : files)
        packets.merge(decode_by_tag(directory.path() + "/" + file));
    for (uint64_t index = 0; index < plan.size(); ++index) {
        const Trace trace("message", index);
        require(packets.contains(first_tag + index), "its tag is seen");
        const Decoded &packet = packets[first_tag + index];
        require_eq(packet.opcode, plan.at(index).second);
        if (index <= 5) // those before it took one packet each
            require_eq((packet.psn - packets[first_tag].psn) % (uint64_t{1} << 31), index);
    }
}

} // namespace
} // namespace softhfi::test
