#pragma once

#include "prov/base/counters.hpp"
#include "prov/base/parameters.hpp"
#include "prov/base/rng.hpp"
#include "prov/wire/packet_wire.hpp"

#include <deque>
#include <memory>
#include <vector>

namespace softhfi::wire {

// Drops, repeats, delays and damages the packets sent on another wire, each by a seeded chance.
class FaultyWire final : public PacketWire {
public:
    // `salt` makes endpoints that share a seed draw different faults.
    FaultyWire(std::unique_ptr<PacketWire> inner, const FaultRates &rates, uint64_t salt,
               Counters &counters);

    [[nodiscard]] const char *name() const noexcept override { return inner_->name(); }
    size_t send(const Path &path, Frames frames) noexcept override;
    bool receive(Listener &listener) noexcept override;
    [[nodiscard]] uint32_t mtu(Address to) const noexcept override { return inner_->mtu(to); }
    [[nodiscard]] size_t capacity() const noexcept override { return inner_->capacity(); }
    [[nodiscard]] bool has_credits() const noexcept override { return inner_->has_credits(); }
    [[nodiscard]] int fd() const noexcept override { return inner_->fd(); }
    [[nodiscard]] bool is_own_user(Address peer) const override {
        return inner_->is_own_user(peer);
    }
    [[nodiscard]] std::unique_ptr<StopProbe> probe_for_stop(Address peer,
                                                            Time patience) const noexcept override {
        return inner_->probe_for_stop(peer, patience);
    }
    bool arm() noexcept override { return inner_->arm(); }
    [[nodiscard]] Bytes locator() const noexcept override { return inner_->locator(); }
    Path locate(Address peer, Bytes locator) override { return inner_->locate(peer, locator); }

private:
    struct Delayed {
        Path path;
        std::vector<std::byte> bytes;
        uint64_t turns; // calls of send() or receive() that it still waits for
    };

    bool happens(double chance) noexcept;
    void release_delayed() noexcept;

    std::unique_ptr<PacketWire> inner_;
    FaultRates rates_;
    Rng random_;
    Counters &counters_;
    std::vector<packet::Frame> survivors_;
    std::deque<std::vector<std::byte>> damaged_;
    std::vector<Delayed> delayed_;
};

} // namespace softhfi::wire
