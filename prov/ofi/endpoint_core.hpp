#pragma once

#include "prov/base/statistics.hpp"
#include "prov/coll/runner.hpp"
#include "prov/ofi/host.hpp"
#include "prov/ofi/object.hpp"
#include "prov/ofi/poll_list.hpp"

#include <deque>

namespace softhfi::ofi {

class AddressVector;
class Domain;

// An address and the protocol engine that serves it. An endpoint has one core, and the contexts of
// a scalable endpoint share one. Every function except drain_and_disconnect() needs the domain's
// gate.
class EndpointCore {
public:
    // A zero host or port in `wanted` is ours to choose. `info` may have an auth key.
    EndpointCore(Domain &domain, const fi_info &info, Address wanted);
    EndpointCore(const EndpointCore &) = delete;
    EndpointCore &operator=(const EndpointCore &) = delete;
    ~EndpointCore();

    [[nodiscard]] Address address() const noexcept { return reservation_->address(); }
    // These three must come before enable().
    void rename(Address wanted);
    void swap_addresses(EndpointCore &other) noexcept {
        std::swap(reservation_, other.reservation_);
    }
    void bind(AddressVector &vector);
    [[nodiscard]] AddressVector *vector() const noexcept { return vector_; }

    void enable();
    [[nodiscard]] psm::Engine *engine() const noexcept { return engine_.get(); } // null until then

    // The peer at an index of the address vector. Throws if there is none.
    psm::Peer &peer(uint64_t index);
    void forget_peer(uint64_t index) noexcept;
    // Runs the engine's timers and sockets, and forgets unconnected peers that have no index.
    bool full_progress() noexcept;
    void answer_stop_probes() const noexcept { reservation_->answer_stop_probes(); }
    bool progress_exit() noexcept; // as psm::Engine's, and then writes the last counters

    // Delivers the outstanding sends, for a bounded time, and disconnects from the peers. Throws,
    // and stays open, if a stopped peer may still write to a receive buffer, or to report that
    // completed sends were lost.
    void drain_and_disconnect();
    void stop() noexcept; // drops what is left

    const uint64_t serial;          // unique in the process
    std::vector<psm::Peer *> peers; // by index, as far as they have been looked up
    std::deque<psm::Sink> sinks;    // kept here, since requests may outlive a context
    coll::Runner collectives;
    PollList::Entry poll_entry{*this};

private:
    Domain &domain_;
    uint32_t traffic_class_;
    JobKey key_;
    std::unique_ptr<Reservation> reservation_;
    AddressVector *vector_ = nullptr;
    Counters counters_;
    std::optional<StatisticsLine> statistics_; // from enable() on
    bool exited_ = false;
    std::unique_ptr<psm::Engine> engine_;
};

} // namespace softhfi::ofi
