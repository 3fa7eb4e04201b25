#pragma once

#include "prov/hfi/tid_array.hpp"
#include "prov/transport/connection.hpp"

namespace softhfi::transport {

// A chunk of our memory that is on offer to a peer on this host. Whichever side takes it first
// fills it in one cross-memory copy. The offer outlasts the connection, since a push may too.
class Placement {
public:
    Placement() noexcept = default;
    Placement(const Connection &from, const hfi::TidChunk &chunk) noexcept
        : link_(from.link), flow_(chunk.flow), generation_(chunk.generation) {
        owner().set(generation_, wire::ChunkOwner::State::offered);
    }

    explicit operator bool() const noexcept { return link_ != nullptr; }
    [[nodiscard]] bool can_pull() const noexcept { return link_->memory().can_pull(); }

    // Sees that the peer will not start a push. False if it is in the middle of one.
    [[nodiscard]] bool take_back() const noexcept {
        return !link_ || link_->released() ||
               owner().take(generation_, wire::ChunkOwner::State::idle) ||
               !owner().pinned(generation_);
    }

private:
    [[nodiscard]] wire::ChunkOwner &owner() const noexcept {
        return link_->incoming().owners[flow_];
    }

    std::shared_ptr<wire::ShmLink> link_;
    unsigned flow_ = 0;
    uint32_t generation_ = 0;
};

} // namespace softhfi::transport
