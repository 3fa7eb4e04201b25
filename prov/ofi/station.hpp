#pragma once

#include "prov/coll/runner.hpp"
#include "prov/ofi/object.hpp"
#include "prov/wire/udp_wire.hpp"

namespace softhfi::ofi {

class AddressVector;
class Domain;

// An address that has been taken: its UDP port, and the local socket at which callers queue.
struct Berth {
    Berth(Address wanted, const Parameters &parameters);

    wire::BoundPort port;
    Descriptor listener;
};

// One address with its engine. An endpoint has one; the contexts of a scalable endpoint share one.
// All but its closing needs the domain's gate.
class Station {
public:
    // A zero host or port in `wanted` is ours to choose. `info` may have an auth key.
    Station(Domain &domain, const fi_info &info, Address wanted);
    Station(const Station &) = delete;
    Station &operator=(const Station &) = delete;
    ~Station();

    [[nodiscard]] Address address() const noexcept { return berth_.port.address; }
    // These three must come before enable().
    void rename(Address wanted);
    void swap_berths(Station &other) noexcept { std::swap(berth_, other.berth_); }
    void bind(AddressVector &vector);
    [[nodiscard]] AddressVector *vector() const noexcept { return vector_; }

    void enable();
    [[nodiscard]] psm::Engine *engine() const noexcept { return engine_.get(); } // null until then

    // The peer at an index of the address vector. Throws if there is none.
    psm::Peer &peer(uint64_t index);
    void forget_peer(uint64_t index) noexcept;
    bool tend() noexcept; // as Engine::tend(), and lets go of the peers that are history

    // Delivers what is owed, for a bounded time, and parts from the peers. Throws, and stays open,
    // if a stopped peer may still write to a receive buffer.
    void wind_down();
    void stop() noexcept; // drops what is left

    const uint64_t serial;          // unique in the process
    std::vector<psm::Peer *> peers; // by index, as far as they have been looked up
    std::deque<psm::Sink> sinks;    // kept here, since requests may outlive a context
    coll::Runner collectives;

private:
    Domain &domain_;
    Parameters parameters_; // the fabric's, but for the timeout on a modelled clock
    uint32_t traffic_class_;
    JobKey key_;
    Berth berth_;
    AddressVector *vector_ = nullptr;
    Counters counters_;
    SteadyClock clock_;
    std::unique_ptr<psm::Engine> engine_;
};

} // namespace softhfi::ofi
