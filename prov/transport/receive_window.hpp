#pragma once

#include "prov/hfi/header_queue.hpp"
#include "prov/transport/send_window.hpp"

#include <map>

namespace softhfi::transport {

// Puts one peer's packets back in order, each once.
class ReceiveWindow {
public:
    enum class Arrival : uint8_t { in_turn, early, repeated };

    struct Kept {
        Header header;
        unsigned context;
        std::vector<std::byte> payload;
    };

    using Bitmap = std::array<std::byte, window_packets / 8>;

    explicit ReceiveWindow(uint32_t first_psn) noexcept : next_(first_psn) {}

    [[nodiscard]] uint32_t next_psn() const noexcept { return next_ & packet::bth::Psn::max; }
    [[nodiscard]] bool has_gap() const noexcept { return !early_.empty(); }

    // An early packet is copied and kept, unless that would hold more than `most_held` bytes.
    Arrival arrive(const hfi::Packet &packet, unsigned context, size_t most_held) {
        const uint32_t ahead = psn_distance(next_psn(), packet.header.get<packet::bth::Psn>());
        if (ahead == 0) {
            ++next_;
            return Arrival::in_turn;
        }
        if (ahead >= window_packets || early_.contains(next_ + ahead))
            return Arrival::repeated;
        if (held_ + packet.payload.size() <= most_held) {
            early_.emplace(
                next_ + ahead,
                Kept{packet.header, context, {packet.payload.begin(), packet.payload.end()}});
            held_ += packet.payload.size();
        }
        return Arrival::early;
    }

    // The kept packet whose turn has come, if any.
    std::optional<Kept> take_next() noexcept {
        if (early_.empty() || early_.begin()->first != next_)
            return std::nullopt;
        ++next_;
        held_ -= early_.begin()->second.payload.size();
        return std::move(early_.extract(early_.begin()).mapped());
    }

    // Ack::selective, made in `bitmap`.
    Bytes selective(Bitmap &bitmap) const noexcept {
        if (early_.empty())
            return {};
        bitmap = {};
        uint64_t bit = 0;
        for (const auto &[psn, early] : early_) {
            bit = psn - next_ - 1;
            bitmap[bit / 8] |= std::byte{1} << bit % 8;
        }
        return Bytes(bitmap).first(bit / 8 + 1);
    }

private:
    uint64_t next_; // the PSN, which here never wraps
    std::map<uint64_t, Kept> early_;
    size_t held_ = 0;
};

} // namespace softhfi::transport
