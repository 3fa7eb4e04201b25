#pragma once

#include "prov/psm/peer.hpp"

#include <functional>
#include <unordered_map>

namespace softhfi::psm {

// The peers of one endpoint, by address. A peer stays where it is until it is forgotten.
class PeerTable {
public:
    Peer &add(Address address, const Header &blank) {
        return peers_.try_emplace(address, address, blank).first->second;
    }
    Peer *find(Address address) noexcept;

    void for_each(auto &&visit) {
        for (auto &[address, peer] : peers_)
            visit(peer);
    }
    bool any_of(auto &&holds) {
        return std::ranges::any_of(peers_, [&](auto &entry) { return holds(entry.second); });
    }

    // Once there are many, destroys the peers that have no connection and are not `named`. The
    // caller may hold none but those, and the ones that are bound. A peer to which messages were
    // lost is kept for a minute, in case the application names it again.
    void forget_unused(const Clock &clock, auto &&named) noexcept {
        if (peers_.size() >= forget_at_) [[unlikely]]
            sweep(clock.now(), named);
    }

    // The latest loss that was still unreported when its peer was forgotten.
    struct Loss {
        Address address;
        int error = 0;
    } forgotten_loss;

private:
    void sweep(Time now, const std::function<bool(Address)> &named) noexcept;

    std::unordered_map<Address, Peer, Address::Hash> peers_;
    size_t forget_at_ = 0; // this many peers
    Peer *last_found_ = nullptr;
};

} // namespace softhfi::psm
