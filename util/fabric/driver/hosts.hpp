#pragma once

#include "util/fabric/driver/host_profile.hpp"
#include "util/fabric/driver/process.hpp"
#include "util/fabric/model/gateway.hpp"

namespace softhfi::fabric {

// The hosts between the processes and the fabric: their send queues, their PCIe buses, and their
// memory, by which the ranks of one host reach each other.
//
// All the latency of both hosts is added as a packet arrives. So a packet is known at least
// lookahead() before its process can see it.
class Hosts {
public:
    // Is called with each arrival that the process's software is told of.
    using Waking = std::function<void(Process &, Ticks)>;

    // `exploration` seeds delays in the paths, unless it is 0.
    Hosts(Model &model, const HostProfile &profile, bool shared, uint64_t exploration,
          JobObserver &observer, Waking waking);

    [[nodiscard]] Ticks lookahead() const noexcept { return local_latency_; }
    [[nodiscard]] uint32_t datagram_bytes() const noexcept { return gateway_.datagram_bytes(); }
    [[nodiscard]] size_t attached() const noexcept { return by_address_.size(); }
    [[nodiscard]] bool fabric_carries() const noexcept {
        return model_.simulator().buffered_packets.on_loan() > 0;
    }
    // True while anything is on its way, or the manager is at work.
    [[nodiscard]] bool busy() const noexcept {
        return scheduled_ > 0 || fabric_carries() || model_.now() < gateway_.reports_end() ||
               !model_.manager().settled();
    }

    // The records' times may not be before the model's.

    // Returns the endpoint's P_Keys, or throws a Failure.
    std::vector<PKey> open(Process &process, const packet::Record &request,
                           std::string_view virtual_fabric);
    bool send(Process &process, const packet::Record &record, Bytes packet); // false if garbled
    // What it has sent still goes.
    void close(Process &process, uint32_t endpoint, Ticks time);

private:
    friend class HostEndpoint;

    void schedule(Ticks time, std::function<void()> action);
    [[nodiscard]] HostEndpoint *find(Address address) const;
    void detach(HostEndpoint &endpoint);

    Model &model_;
    Gateway gateway_;
    HostProfile profile_;
    Ticks local_latency_;
    std::optional<Rng> delays_;
    JobObserver &observer_;
    Waking waking_;
    std::unordered_map<Address, std::shared_ptr<HostEndpoint>, Address::Hash> by_address_;
    std::vector<Ticks> bus_free_; // by node
    size_t scheduled_ = 0;
    bool script_started_ = false;
};

} // namespace softhfi::fabric
