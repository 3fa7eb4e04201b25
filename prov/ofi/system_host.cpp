// The host that the provider has outside a simulation.
#include "prov/base/interfaces.hpp"
#include "prov/base/random.hpp"
#include "prov/base/service_thread.hpp"
#include "prov/ofi/host.hpp"
#include "prov/ofi/object.hpp"
#include "prov/wire/fabric/fabric_service.hpp"
#include "prov/wire/fabric/fabric_wire.hpp"
#include "prov/wire/monitor_socket.hpp"
#include "prov/wire/stop_probe.hpp"
#include "prov/wire/udp_wire.hpp"
#include "prov/wire/verbs/verbs.hpp"

#include <thread>

namespace softhfi::ofi {
namespace {

constexpr int most_port_tries = 16; // to find a number that is free for both UDP and TCP

// libfabric's labels come in the same order as ours. A DSCP value picks no virtual fabric.
packet::TrafficClass traffic_class_of(uint32_t tclass) noexcept {
    static_assert(FI_TC_NETWORK_CTRL - FI_TC_BEST_EFFORT + 1 ==
                  static_cast<int>(packet::TrafficClass::network_control));
    const bool labelled = tclass >= FI_TC_BEST_EFFORT && tclass <= FI_TC_NETWORK_CTRL;
    return static_cast<packet::TrafficClass>(labelled ? tclass - FI_TC_BEST_EFFORT + 1 : 0);
}

// The application has asked for this wire, so it is told why it cannot have it.
auto or_complain(auto &&open) {
    try {
        return open();
    } catch (const Error &error) {
        complain("%s", error.what());
        throw;
    }
}

// The sockets that reserve an endpoint's address: its UDP port, the local socket to which peers on
// this host connect, and the TCP port on which the others find out that it is stopped.
class Sockets final : public Reservation {
public:
    Sockets(Address wanted, const Parameters &parameters)
        : parameters_(parameters), port_(wanted, parameters.ports) {
        // An application that names a port may want the TCP port of that number for itself.
        for (int tries = 0; parameters.uses_udp() && wanted.port == 0 && tries < most_port_tries;
             ++tries) {
            if ((stop_listener_ = wire::bind_for_stop_probes(port_.address)))
                break;
            port_.socket = {};
            port_ = wire::BoundPort(wanted, parameters.ports);
        }
        listen_on_this_host();
    }

    [[nodiscard]] Address address() const noexcept override { return port_.address; }

    Wires open_wires(uint32_t traffic_class, Counters &counters) override {
        listen_on_this_host();
        Wires wires;
        if (parameters_.wire == WireChoice::fabric)
            join_modelled_fabric(wires, traffic_class);
        else if (parameters_.wire == WireChoice::verbs ||
                 parameters_.wire == WireChoice::verbs_only)
            wires.packet_wire = or_complain(
                [&] { return wire::open_verbs_wire(port_, parameters_.verbs, counters); });
        else if (parameters_.wire != WireChoice::shm)
            wires.packet_wire = std::make_unique<wire::UdpWire>(port_, counters);
        wires.shm = {.realm = wire::usual_realm,
                     .listener = std::move(listener_),
                     .listening_since = made_at_};
        return wires;
    }

    void listen_for_stop_probes(Waker &service) override {
        if (stop_listener_)
            service.watch_report_requests(stop_listener_.get());
        if (!wire::listen_for_stop_probes(stop_listener_))
            stop_listener_ = {};
    }
    void answer_stop_probes() const noexcept override { wire::answer_stop_probes(stop_listener_); }
    void stop_listening(Waker &service) noexcept override {
        if (stop_listener_)
            service.forget(stop_listener_.get());
    }

private:
    void listen_on_this_host() {
        if (parameters_.uses_shm() && !listener_)
            listener_ = wire::listen_locally(wire::socket_name(wire::usual_realm, address()));
    }

    void join_modelled_fabric(Wires &wires, uint32_t traffic_class) const {
        auto port = or_complain([&] {
            return std::make_unique<wire::FabricWire>(parameters_, address(),
                                                      traffic_class_of(traffic_class));
        });
        wires.config.fault_salt = port->identity();
        wires.config.pkey = port->pkeys().front();
        wires.config.other_pkeys.assign(port->pkeys().begin() + 1, port->pkeys().end());
        wires.clock = &wire::Timekeeper::of_process();
        wires.packet_wire = std::move(port);
    }

    const Parameters &parameters_;
    Time made_at_ = SteadyClock().now();
    wire::BoundPort port_;
    Descriptor listener_;
    Descriptor stop_listener_; // may be empty
};

class SystemHost : public Host {
public:
    [[nodiscard]] Time now() const noexcept override { return SteadyClock().now(); }
    uint64_t random() override { return random_token(); }

    void wait_until(Time time) noexcept override { std::this_thread::sleep_for(time - now()); }
    void wait_until(const Deadline &deadline, WaitObject &object,
                    uint64_t wakes_seen) noexcept override {
        object.sleep(wakes_seen, deadline);
    }
    void yield() noexcept override { sched_yield(); }

    std::unique_ptr<Waker> serve(Gate &gate) override { return std::make_unique<Service>(gate); }
    Descriptor listen_for_report_requests() override { return wire::listen_for_report_requests(); }
    std::shared_ptr<const Topology> topology() override { return std::make_shared<Topology>(); }

    std::unique_ptr<Reservation> reserve(Address wanted, int family,
                                         const Parameters &parameters) override {
        if (wanted.host.is_wildcard())
            wanted.host = own_address(parameters, wanted.host.is_ipv4() ? family : AF_INET6);
        if (!wanted.host.is_ipv4() && !parameters.takes_ipv6()) {
            complain("the verbs and fabric wires need an IPv4 address, not %s",
                     wanted.host.chars().data());
            throw Error(EADDRNOTAVAIL, "");
        }
        return std::make_unique<Sockets>(wanted, parameters);
    }
};

// The endpoints keep the fabric's time. The timeouts of the application's waits keep the wall's.
class HostOnFabric final : public SystemHost {
public:
    void wait_until(Time /*time*/) noexcept override { wire::Timekeeper::of_process().linger(); }
    void wait_until(const Deadline &deadline, WaitObject &object,
                    uint64_t wakes_seen) noexcept override {
        const wire::Timekeeper::Sleeper sleeper([&] { return object.wake_count() != wakes_seen; });
        object.sleep(wakes_seen, deadline);
    }
    std::unique_ptr<Waker> serve(Gate &gate) override {
        return std::make_unique<wire::FabricService>(gate);
    }
};

// It is never destroyed, since libfabric closes providers after static destructors have run.
template <class Kind> union Lasting {
    constexpr Lasting() noexcept : host() {}
    ~Lasting() {} // NOLINT(modernize-use-equals-default): that would be deleted

    Kind host;
};
constinit Lasting<SystemHost> lasting;
constinit Lasting<HostOnFabric> lasting_on_fabric;

} // namespace

Host &system_host(WireChoice wire) noexcept {
    return wire == WireChoice::fabric ? lasting_on_fabric.host : lasting.host;
}

} // namespace softhfi::ofi
