#pragma once

#include "prov/base/io_list.hpp"
#include "prov/base/list.hpp"

#include <memory>

namespace softhfi::psm {

struct Peer;
class Keeper;

// What is known of a message from its first packet.
struct Envelope {
    uint64_t tag;
    uint64_t source; // Address::key()
    uint64_t size;
    uint64_t data;
    bool has_data;
};

// What a receive asks for.
struct Pattern {
    uint64_t tag;
    uint64_t ignore;
    uint64_t source; // 0: any

    [[nodiscard]] bool matches(uint64_t other_tag, uint64_t other_source) const noexcept {
        return ((tag ^ other_tag) & ~ignore) == 0 && (source == 0 || source == other_source);
    }
};

// A message that came before its receive.
struct Message : Hook<> {
    static constexpr size_t index_count = 3;
    struct Link : Hook<> {
        Message *message;
    };

    // NOLINTNEXTLINE: the links are set by the queue that uses them
    Message(const Envelope &of, Peer &from, Keeper &by, uint8_t to) noexcept
        : envelope(of), peer(&from), keeper(&by), context(to) {}

    // Its payload, or for a rendezvous, its offer.
    [[nodiscard]] MutableBytes bytes() noexcept {
        return {large ? large.get() : small.data(), held};
    }

    Envelope envelope;
    Peer *peer;
    Keeper *keeper;
    uint8_t context;
    bool offered = false;
    bool after_gap = false; // Peer::gap was set when it came
    uint32_t held = 0;
    uint32_t connection = 0; // Connection::endings, when it came
    int error = 0;           // its sender went before all of it had come
    std::array<std::byte, 16> small;
    std::unique_ptr<std::byte[]> large;

    uint64_t stamp;
    std::array<Link, index_count> links;
};

} // namespace softhfi::psm
