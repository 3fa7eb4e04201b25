// What an endpoint is bound to, and how enabling puts that to use.
#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/endpoint.hpp"
#include "prov/ofi/limits.hpp"

namespace softhfi::ofi {
namespace {

constexpr std::array<uint64_t, Endpoint::role_count> role_flags{
    FI_SEND, FI_WRITE, FI_READ, FI_RECV, FI_REMOTE_WRITE, FI_REMOTE_READ};

} // namespace

// A shared receive context uses the address vector, queue and completion mode of the first endpoint
// that is bound to it.
void Endpoint::follow_first_sharer() noexcept {
    const Endpoint *first = sharers_.empty() ? nullptr : sharers_.front();
    shared_sink_ = first != nullptr ? *first->sinks[receive] : psm::Sink{};
    core = first != nullptr && !first->connection ? first->core : nullptr;
    rx_selective_ = first != nullptr && first->rx_selective_;
    set_default_flags(0, rx_flags);
}

void Endpoint::bind(fid &other, uint64_t flags) {
    const ControlLock lock(domain->gate);
    const auto of_our_domain = [&](auto *object) -> auto & {
        require(object->domain.get() == domain.get(), FI_EDOMAIN,
                "the two belong to different domains");
        return *object;
    };
    if (auto *queue = as<EventQueue>(&other)) {
        events = Held(*queue);
        return;
    }
    if (other.fclass == FI_CLASS_MR)
        return; // every endpoint of the domain serves it anyway
    require(!enabled_ || fid_class() == FI_CLASS_SEP, FI_EOPBADSTATE,
            "an endpoint can be bound only before it is enabled");
    if (auto *queue = as<CompletionQueue>(&other))
        bind_queue(of_our_domain(queue), flags);
    else if (auto *counter = as<Counter>(&other))
        bind_counter(of_our_domain(counter), flags);
    else if (auto *vector = as<AddressVector>(&other);
             vector != nullptr && core != nullptr && !connection)
        core->bind(of_our_domain(vector));
    else if (auto *transmit = as<SharedTransmit>(&other))
        shared_transmit_ = Held(of_our_domain(transmit));
    else if (auto *shared = as<Endpoint>(&other);
             shared != nullptr && shared->shared_matcher_ && fid_class() == FI_CLASS_EP)
        shared_receive_ = Held(of_our_domain(shared));
    else
        throw Error(FI_EINVAL, "that cannot be bound to this endpoint");
}

void Endpoint::bind_queue(CompletionQueue &queue, uint64_t flags) {
    require((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) == 0 &&
                (flags & (FI_TRANSMIT | FI_RECV)) != 0,
            FI_EBADFLAGS, "a completion queue is bound for FI_TRANSMIT, FI_RECV or both");
    const bool tx = (flags & FI_TRANSMIT) != 0;
    const bool rx = (flags & FI_RECV) != 0;
    require(!(tx && tx_queue_) && !(rx && rx_queue_), FI_EINVAL,
            "the endpoint already has such a completion queue");
    if (tx) {
        tx_queue_ = Held(queue);
        tx_selective_ = (flags & FI_SELECTIVE_COMPLETION) != 0;
    }
    if (rx) {
        rx_queue_ = Held(queue);
        rx_selective_ = (flags & FI_SELECTIVE_COMPLETION) != 0;
    }
    set_default_flags(tx_flags, rx_flags);
}

void Endpoint::bind_counter(Counter &counter, uint64_t flags) {
    require((flags & ~(tx_modifiers | rx_modifiers)) == 0, FI_EBADFLAGS,
            "unknown flags for binding a counter");
    for (size_t role = 0; role < role_count; ++role)
        require((flags & role_flags[role]) == 0 || !counters_[role], FI_EINVAL,
                "the endpoint already has such a counter");
    for (size_t role = 0; role < role_count; ++role)
        if ((flags & role_flags[role]) != 0)
            counters_[role] = Held(counter);
}

// A context or endpoint that lacks a queue or counter of its own uses that of its scalable endpoint
// or shared receive context.
void Endpoint::inherit_bindings(const Endpoint &parent) {
    if (!tx_queue_ && parent.tx_queue_ && transmits())
        bind_queue(*parent.tx_queue_,
                   FI_TRANSMIT | (parent.tx_selective_ ? FI_SELECTIVE_COMPLETION : 0));
    if (!rx_queue_ && parent.rx_queue_ && receives())
        bind_queue(*parent.rx_queue_,
                   FI_RECV | (parent.rx_selective_ ? FI_SELECTIVE_COMPLETION : 0));
    for (size_t role = 0; role < role_count; ++role)
        if (!counters_[role])
            counters_[role] = parent.counters_[role];
}

void Endpoint::enable() {
    if (enabled_ || shared_matcher_)
        return;
    if (scalable_)
        inherit_bindings(*scalable_);
    if (shared_receive_)
        inherit_bindings(*shared_receive_);
    const auto counted = [&](Role from, Role to) {
        return std::any_of(&counters_[from], &counters_[to] + 1,
                           [](const auto &counter) { return bool(counter); });
    };
    require(connection || core->vector() != nullptr || fid_class() == FI_CLASS_SEP, FI_ENOAV,
            "the endpoint needs an address vector");
    require(!transmits() || (caps_ & tx_modifiers) == 0 || tx_queue_ || counted(send, read),
            FI_ENOCQ, "the endpoint needs a completion queue for transmitting");
    require(!receives() || (caps_ & FI_RECV) == 0 || rx_queue_ || counted(receive, remote_read),
            FI_ENOCQ, "the endpoint needs a completion queue for receiving");
    core->enable();
    engine = core->engine();
    if (transmits()) {
        for (const Role role : {send, write, read})
            sinks[role] = &core->sinks.emplace_back(
                psm::Sink{tx_queue_ ? &tx_queue_->queue : nullptr, counters_[role].get()});
        peers = &core->peers;
    }
    if (receives())
        enable_receiving();
    if (connection)
        connection->listen();
    enabled_ = true;
    for (Endpoint *alias : aliases_)
        alias->follow(*this);
}

void Endpoint::enable_receiving() {
    const bool locates = (caps_ & FI_SOURCE) != 0;
    psm::CompletionQueue *queue = rx_queue_ ? &rx_queue_->queue : nullptr;
    receive_resolver_.core = access_resolver_.core = core;
    receive_resolver_.next = counters_[receive].get();
    sinks[receive] = &core->sinks.emplace_back(
        psm::Sink{queue, locates ? &receive_resolver_ : receive_resolver_.next});
    engine->responder.events[index_] = {queue, locates ? &access_resolver_ : nullptr,
                                        counters_[remote_write].get(),
                                        counters_[remote_read].get()};
    if (shared_receive_) {
        engine->receiver.share(index_, *shared_receive_->matcher, *sinks[receive]);
        shared_receive_->sharers_.push_back(this);
        shared_receive_->follow_first_sharer();
    } else {
        engine->receiver.matcher(index_).least_multi_room = min_multi_recv_;
    }
    matcher = &engine->receiver.matcher(index_);
    directed = (caps_ & FI_DIRECTED_RECV) != 0;
}

void Endpoint::SourceResolver::count(psm::Request &ended) noexcept {
    if (next != nullptr)
        next->count(ended);
    if (const std::optional<uint64_t> index =
            core->vector()->table.find(Address::of_key(ended.peer))) {
        ended.origin = *index;
        ended.options |= psm::option::located;
    }
}

} // namespace softhfi::ofi
