#include "prov/ofi/endpoint_core.hpp"

#include "prov/base/interfaces.hpp"
#include "prov/base/random.hpp"
#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/naming.hpp"
#include "prov/wire/fabric_wire.hpp"
#include "prov/wire/stop_probe.hpp"
#include "prov/wire/verbs/verbs.hpp"

namespace softhfi::ofi {
namespace {

using namespace std::chrono_literals;

constexpr Time unpin_timeout = 2s;
constexpr Time drain_timeout = 2s;
constexpr Time disconnect_timeout = 250ms;

constexpr int most_port_tries = 16; // to find a number that is free for both UDP and TCP

constinit std::atomic<uint64_t> cores_made{0};

Address with_host(Address wanted, const Domain &domain) {
    const Parameters &parameters = domain.fabric->parameters;
    if (wanted.host.is_wildcard())
        wanted.host = own_address(parameters, wanted.host.is_ipv4()
                                                  ? family_of(domain.attributes->addr_format)
                                                  : AF_INET6);
    if (!wanted.host.is_ipv4() && !parameters.takes_ipv6()) {
        complain("the verbs and fabric wires need an IPv4 address, not %s",
                 wanted.host.chars().data());
        throw Error(EADDRNOTAVAIL, "");
    }
    return wanted;
}

std::string_view secret_of(const Domain &domain, const fi_info &info) noexcept {
    const auto key = [](const auto &attributes) {
        return std::string_view(reinterpret_cast<const char *>(attributes.auth_key),
                                attributes.auth_key_size);
    };
    if (!key(*info.ep_attr).empty())
        return key(*info.ep_attr);
    if (!key(*domain.attributes->domain_attr).empty())
        return key(*domain.attributes->domain_attr);
    return domain.fabric->parameters.job_key;
}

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

} // namespace

BoundAddress::BoundAddress(Address wanted, const Parameters &parameters)
    : port(wanted, parameters.ports) {
    // An application that names a port may want the TCP port of that number for itself.
    for (int tries = 0; parameters.uses_udp() && wanted.port == 0 && tries < most_port_tries;
         ++tries) {
        if ((stop_listener = wire::bind_for_stop_probes(port.address)))
            break;
        port.socket = {};
        port = wire::BoundPort(wanted, parameters.ports);
    }
    if (parameters.uses_shm())
        listener = wire::listen_locally(wire::socket_name(port.address));
}

EndpointCore::EndpointCore(Domain &domain, const fi_info &info, Address wanted)
    : serial(++cores_made), domain_(domain), parameters_(domain.fabric->parameters),
      traffic_class_(info.tx_attr->tclass != FI_TC_UNSPEC ? info.tx_attr->tclass
                                                          : domain.attributes->domain_attr->tclass),
      key_(secret_of(domain, info)), bound_(with_host(wanted, domain), domain.fabric->parameters) {}

EndpointCore::~EndpointCore() {
    stop();
    if (vector_ == nullptr)
        return;
    std::erase(vector_->cores, this);
    --vector_->holders;
}

void EndpointCore::rename(Address wanted) {
    require(!engine_, FI_EOPBADSTATE, "an endpoint can be named only before it is enabled");
    wanted = with_host(wanted, domain_);
    if (wanted != address())
        bound_ = BoundAddress(wanted, domain_.fabric->parameters);
}

void EndpointCore::bind(AddressVector &vector) {
    require(vector_ == nullptr || vector_ == &vector, FI_EINVAL,
            "the endpoint already has an address vector");
    if (vector_ != nullptr)
        return;
    vector.cores.push_back(this);
    vector_ = &vector;
    ++vector.holders;
}

void EndpointCore::enable() {
    if (engine_)
        return;
    if (parameters_.uses_shm() && !bound_.listener) // a try that failed has closed it
        bound_.listener = wire::listen_locally(wire::socket_name(address()));
    std::unique_ptr<wire::PacketWire> packet_wire;
    const Clock *clock = &clock_;
    hfi::Config config;
    if (parameters_.wire == WireChoice::fabric) {
        auto port = or_complain([&] {
            return std::make_unique<wire::FabricWire>(parameters_.fabric, address(),
                                                      parameters_.virtual_fabric,
                                                      traffic_class_of(traffic_class_));
        });
        parameters_.peer_timeout = port->scale_timeout(domain_.fabric->parameters.peer_timeout);
        config.pkey = port->pkeys().front();
        config.other_pkeys.assign(port->pkeys().begin() + 1, port->pkeys().end());
        clock = port.get();
        packet_wire = std::move(port);
    } else if (parameters_.wire == WireChoice::verbs ||
               parameters_.wire == WireChoice::verbs_only) {
        packet_wire = or_complain(
            [&] { return wire::open_verbs_wire(bound_.port, parameters_.verbs, counters_); });
    } else if (parameters_.wire != WireChoice::shm) {
        packet_wire = std::make_unique<wire::UdpWire>(bound_.port, counters_);
    }
    hfi::AdapterSetup hardware{.address = address(),
                               .parameters = parameters_,
                               .key = key_,
                               .clock = *clock,
                               .waker = domain_.service,
                               .counters = counters_,
                               .listener = std::move(bound_.listener),
                               .topology = &domain_.topology(),
                               .wire = std::move(packet_wire),
                               .config = std::move(config)};
    auto engine = std::make_unique<psm::Engine>(std::move(hardware), domain_.stock, domain_.regions,
                                                psm::Tuning{.seed = random_token()});
    statistics_.emplace(parameters_, address(), counters_);
    domain_.reserve_for_core();
    if (bound_.stop_listener)
        domain_.service.watch_report_requests(bound_.stop_listener.get());
    if (!wire::listen_for_stop_probes(bound_.stop_listener))
        bound_.stop_listener = {};
    engine_ = std::move(engine);
    domain_.add(*this);
}

psm::Peer &EndpointCore::peer(uint64_t index) {
    if (index < peers.size() && peers[index] != nullptr)
        return *peers[index];
    require(vector_ != nullptr, FI_ENOTCONN, "the endpoint is not connected");
    const std::optional<Address> address = vector_->table.at(index);
    require(address.has_value(), FI_EINVAL, "that address is not in the address vector");
    psm::Peer &found = engine_->peer(*address);
    // The address may have been inserted anew because a new endpoint has it.
    if (found.link && (!found.link->greeted() || found.link->has_closed()))
        engine_->full_progress();
    if (!vector_->table.shared()) { // another process could change a shared table
        peers.resize(std::max<size_t>(peers.size(), index + 1));
        peers[index] = &found;
    }
    return found;
}

void EndpointCore::forget_peer(uint64_t index) noexcept {
    if (index < peers.size())
        peers[index] = nullptr;
}

bool EndpointCore::full_progress() noexcept {
    const bool moved = engine_->full_progress();
    statistics_->refresh();
    engine_->forget_peers(
        [&](Address peer) { return vector_ != nullptr && vector_->table.find(peer); });
    return moved;
}

void EndpointCore::answer_stop_probes() const noexcept {
    wire::answer_stop_probes(bound_.stop_listener);
}

bool EndpointCore::progress_exit() noexcept {
    const bool done = engine_->progress_exit();
    if (done && !std::exchange(exited_, true))
        statistics_->update();
    return done;
}

void EndpointCore::drain_and_disconnect() {
    if (!engine_)
        return;
    const auto with_gate = [&](void (psm::Engine::*step)()) {
        const ControlLock lock(domain_.gate);
        (*engine_.*step)();
    };
    with_gate(&psm::Engine::stop_receiving);
    if (!domain_.progress_until(unpin_timeout, [&] { return !engine_->pinned(); })) {
        with_gate(&psm::Engine::resume_receiving);
        throw Error(FI_EBUSY, "a peer has stopped while writing to a receive buffer");
    }
    if (!domain_.progress_until(drain_timeout, [&] { return engine_->drained(); }))
        domain_.progress_until(domain_.fabric->parameters.peer_timeout,
                               [&] { return !engine_->owes(); });
    {
        const ControlLock lock(domain_.gate);
        if (const int error = engine_->take_loss()) {
            engine_->resume_receiving();
            throw Error(error, "a peer has not acknowledged sends that had completed");
        }
    }
    with_gate(&psm::Engine::say_farewell);
    domain_.progress_until(disconnect_timeout, [&] { return engine_->parted(); });
}

void EndpointCore::stop() noexcept {
    if (!engine_)
        return;
    domain_.remove(*this);
    if (bound_.stop_listener)
        domain_.service.forget(bound_.stop_listener.get());
    engine_ = nullptr;
    peers.clear();
    try {
        if (statistics_)
            statistics_->close();
    } catch (const Error &error) {
        complain("%s", error.what());
    }
}

} // namespace softhfi::ofi
