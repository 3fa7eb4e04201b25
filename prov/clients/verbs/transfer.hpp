#pragma once

#include "prov/clients/verbs/port.hpp"

#include <functional>

namespace softhfi::verbs {

// Moves a long request's payload between the responder's buffer and the requester's pieces, by the
// provider's reads or writes. One is started for each stretch that is contiguous on both sides.
class Transfer final : Operation {
public:
    Transfer(Port &port, std::function<void(bool succeeded)> on_end)
        : port_(port), on_end_(std::move(on_end)) {}

    // `on_end` is called later, from progress or from resume().
    void start(bool writes, const Port::Peer &peer, const Buffer &own,
               std::span<const Piece> pieces, size_t length);
    void resume(); // after the provider has had no room

    [[nodiscard]] bool is_running() const noexcept { return peer_ != nullptr; }

private:
    struct Stretch {
        std::span<std::byte> memory;
        uint64_t key, offset;
    };

    void post_stretches() noexcept;
    void ended(int error, const fi_cq_tagged_entry &entry) override;

    Port &port_;
    std::function<void(bool)> on_end_;
    const Port::Peer *peer_ = nullptr;
    bool writes_ = false, has_failed_ = false;
    std::vector<Stretch> stretches_;
    size_t posted_ = 0, ended_ = 0;
};

} // namespace softhfi::verbs
