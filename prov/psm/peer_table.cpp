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

void PeerTable::sweep(Time now, const std::function<bool(Address)> &named) noexcept {
    constexpr size_t slack = 32;
    constexpr Time memory_of_a_loss = std::chrono::minutes(1);
    last_found_ = nullptr;
    std::erase_if(peers_, [&](const auto &entry) {
        const Peer &peer = entry.second;
        const Peer::Failure &failure = peer.failure;
        const bool recent_loss =
            (failure.unreported != 0 || failure.interrupted) && now - failure.at < memory_of_a_loss;
        if (!peer.unused() || peer.bound || peer.held_messages > 0 || peer.transfers > 0 ||
            peer.gap || recent_loss || named(peer.address()))
            return false;
        if (failure.unreported != 0)
            forgotten_loss = {peer.address(), failure.unreported};
        return true;
    });
    forget_at_ = 2 * peers_.size() + slack;
}

} // namespace softhfi::psm
