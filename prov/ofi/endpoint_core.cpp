#include "prov/ofi/endpoint_core.hpp"

#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/naming.hpp"

namespace softhfi::ofi {
namespace {

using namespace std::chrono_literals;

constexpr Time unpin_timeout = 2s;
constexpr Time drain_timeout = 2s;
constexpr Time disconnect_timeout = 250ms;

constinit std::atomic<uint64_t> cores_made{0};

std::unique_ptr<Reservation> reserve_address(const Domain &domain, Address wanted) {
    return domain.host.reserve(wanted, family_of(domain.attributes->addr_format),
                               domain.fabric->parameters);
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

} // namespace

EndpointCore::EndpointCore(Domain &domain, const fi_info &info, Address wanted)
    : serial(++cores_made), domain_(domain),
      traffic_class_(info.tx_attr->tclass != FI_TC_UNSPEC ? info.tx_attr->tclass
                                                          : domain.attributes->domain_attr->tclass),
      key_(secret_of(domain, info)), reservation_(reserve_address(domain, wanted)) {}

EndpointCore::~EndpointCore() {
    stop();
    if (vector_ == nullptr)
        return;
    std::erase(vector_->cores, this);
    --vector_->holders;
}

void EndpointCore::rename(Address wanted) {
    require(!engine_, FI_EOPBADSTATE, "an endpoint can be named only before it is enabled");
    if (wanted.port != address().port ||
        (wanted.host != address().host && !wanted.host.is_wildcard()))
        reservation_ = reserve_address(domain_, wanted);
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
    Wires wires = reservation_->open_wires(traffic_class_, counters_);
    wires.shm.topology = &domain_.topology();
    hfi::AdapterSetup hardware{.address = address(),
                               .parameters = domain_.fabric->parameters,
                               .key = key_,
                               .clock = wires.clock != nullptr ? *wires.clock : domain_.host,
                               .waker = *domain_.service,
                               .counters = counters_,
                               .shm = std::move(wires.shm),
                               .wire = std::move(wires.packet_wire),
                               .config = std::move(wires.config)};
    auto engine =
        std::make_unique<psm::Engine>(std::move(hardware), domain_.pool, domain_.regions,
                                      psm::Tuning{.connecting = {.seed = domain_.host.random()}});
    statistics_.emplace(domain_.fabric->parameters, address(), counters_);
    domain_.reserve_for_core();
    reservation_->listen_for_stop_probes(*domain_.service);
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
    if (found.in_doubt())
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
    engine_->peers.forget_unused(engine_->transport.clock(), [&](Address peer) {
        return vector_ != nullptr && vector_->table.find(peer);
    });
    return moved;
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
    reservation_->stop_listening(*domain_.service);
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
