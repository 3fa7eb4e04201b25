#pragma once

#include "prov/base/gate.hpp"
#include "prov/hfi/adapter.hpp"
#include "prov/ofi/wait_object.hpp"

namespace softhfi::ofi {

// What an endpoint's adapter is to be joined to.
struct Wires {
    wire::ShmSetup shm;
    std::unique_ptr<wire::PacketWire> packet_wire;
    const Clock *clock = nullptr; // the packet wire's own, if it keeps time
    hfi::Config config;
};

// An address that a host has set aside for one endpoint.
class Reservation {
public:
    virtual ~Reservation() = default;

    [[nodiscard]] virtual Address address() const noexcept = 0;
    // This may be called again if the wires that it gave have been destroyed.
    virtual Wires open_wires(uint32_t traffic_class, Counters &counters) = 0;

    // While the endpoint is enabled, peers may ask whether it is stopped (wire/stop_probe.hpp).
    virtual void listen_for_stop_probes(Waker & /*service*/) {}
    virtual void answer_stop_probes() const noexcept {}
    virtual void stop_listening(Waker & /*service*/) noexcept {}
};

// All that libfabric's objects take from the machine around them: the time, waiting, randomness and
// the wires. A simulation hands them a host of its own, and they then run in virtual time.
class Host : public Clock {
public:
    virtual uint64_t random() = 0;

    // The caller of these three holds no gate.
    virtual void wait_until(Time time) noexcept = 0;
    // Returns early once `object` has been woken more than `wakes_seen` times, and may at any time.
    virtual void wait_until(const Deadline &deadline, WaitObject &object,
                            uint64_t wakes_seen) noexcept = 0;
    virtual void yield() noexcept = 0;

    // Makes progress for a gate's client while its application does not, as long as the result
    // lives. Do not hold the gate while making or destroying that.
    virtual std::unique_ptr<Waker> serve(Gate &gate) = 0;
    // The socket at which `softhfi top` finds a domain. It is empty if there is none.
    virtual Descriptor listen_for_report_requests() = 0;
    // As the calling thread sees it.
    virtual std::shared_ptr<const Topology> topology() = 0;

    // A wildcard host or a zero port in `wanted` is the host's to choose, in `family` if that is
    // not AF_UNSPEC. `parameters` must outlive the result.
    virtual std::unique_ptr<Reservation> reserve(Address wanted, int family,
                                                 const Parameters &parameters) = 0;

    std::atomic<size_t> domains_in_use{0}; // each probably has a thread that polls it
};

// The machine that this process runs on. On the fabric wire, it keeps the fabric's virtual time.
Host &system_host(WireChoice wire) noexcept;

} // namespace softhfi::ofi
