#include "prov/psm/peer_table.hpp"

namespace softhfi::psm {

Peer *PeerTable::find(Address address) noexcept {
    if (last_found_ == nullptr || last_found_->address() != address) {
        const auto found = peers_.find(address);
        if (found == peers_.end())
            return nullptr;
        last_found_ = &found->second;
    }
    return last_found_;
}

void PeerTable::sweep(const std::function<bool(Address)> &named) noexcept {
    constexpr size_t slack = 32;
    last_found_ = nullptr;
    std::erase_if(peers_, [&](const auto &entry) {
        const Peer &peer = entry.second;
        return peer.unused() && !peer.bound && peer.held_messages == 0 && peer.transfers == 0 &&
               !peer.gap && peer.failure.unreported == 0 && !peer.failure.interrupted &&
               !named(peer.address());
    });
    forget_at_ = 2 * peers_.size() + slack;
}

} // namespace softhfi::psm
