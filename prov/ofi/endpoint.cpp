#include "ofi/endpoint.hpp"

#include "ofi/address_vector.hpp"
#include "ofi/calls.hpp"
#include "ofi/limits.hpp"
#include "ofi/naming.hpp"
#include "ofi/passive_endpoint.hpp"

namespace softhfi::ofi {
namespace {

constexpr std::array<uint64_t, Endpoint::role_count> role_flags{
    FI_SEND, FI_WRITE, FI_READ, FI_RECV, FI_REMOTE_WRITE, FI_REMOTE_READ};

template <size_t Class, class Attributes> int open_context(fid_ep *scalable, int index,
                                                           Attributes *attributes, fid_ep **opened,
                                                           void *context) noexcept {
    return open<Endpoint>(
        opened, owner<Endpoint>(scalable), Class, index,
        attributes != nullptr ? std::optional(attributes->op_flags) : std::nullopt, context);
}

constexpr Time longest_settling = std::chrono::seconds(2);

uint64_t side_of(uint64_t flags) {
    const uint64_t side = flags & (FI_TRANSMIT | FI_RECV);
    require(side == FI_TRANSMIT || side == FI_RECV, FI_EINVAL,
            "name one of FI_TRANSMIT and FI_RECV");
    return side;
}

int get_endpoint_option(fid *endpoint, int level, int name, void *value, size_t *size) noexcept {
    return level != FI_OPT_ENDPOINT
               ? -FI_ENOPROTOOPT
               : guarded([&] { owner<Endpoint>(endpoint).get_option(name, value, size); });
}

int set_endpoint_option(fid *endpoint, int level, int name, const void *value,
                        size_t size) noexcept {
    return level != FI_OPT_ENDPOINT
               ? -FI_ENOPROTOOPT
               : guarded([&] { owner<Endpoint>(endpoint).set_option(name, value, size); });
}

constinit fi_ops_ep endpoint_ops{
    .size = sizeof(fi_ops_ep),
    .cancel =
        [](fid *endpoint, void *context) {
            return guarded([&] { return owner<Endpoint>(endpoint).cancel(context); });
        },
    .getopt = get_endpoint_option,
    .setopt = set_endpoint_option,
    .tx_ctx = open_context<FI_CLASS_TX_CTX>,
    .rx_ctx = open_context<FI_CLASS_RX_CTX>,
    .rx_size_left = unsupported,
    .tx_size_left = unsupported,
};

constinit fi_ops_ep shared_transmit_ops{sizeof(fi_ops_ep), unsupported, unsupported, unsupported,
                                        unsupported,       unsupported, unsupported, unsupported};

} // namespace

const std::vector<psm::Peer *> &Endpoint::no_peers() noexcept {
    static const auto *const none =
        new std::vector<psm::Peer *>; // it must outlast static destructors
    return *none;
}

SharedTransmit::SharedTransmit(Domain &parent, void *context)
    : handle(*this, FI_CLASS_STX_CTX, context), domain(parent) {
    handle.fid.ops = &shared_transmit_ops;
}

Endpoint::Endpoint(Domain &parent, size_t fid_class, const fi_info *info, void *context)
    : handle(*this, fid_class, context), domain(parent) {
    const Info accepted = accept_info(info, parent.fabric->version);
    set_up(*accepted);
    context_counts_ = {accepted->ep_attr->tx_ctx_cnt, accepted->ep_attr->rx_ctx_cnt};
    const bool connected = accepted->ep_attr->type == FI_EP_MSG;
    require(!connected || fid_class == FI_CLASS_EP, FI_EINVAL,
            "a scalable endpoint cannot be connected");
    const std::optional<Address> source =
        info->src_addr != nullptr ? address_from(info->src_addr, info->src_addrlen) : Address{};
    require(source.has_value(), FI_EINVAL, "the source address is not a sockaddr_in");

    // With a handle, the source address is that of a passive endpoint, which has the port.
    const bool inherits = connected && info->handle != nullptr;
    require(!inherits || parent.fabric->lists_handle(info->handle), FI_EINVAL,
            "the handle is not an open connection request or passive endpoint of this fabric");
    own_station_ = std::make_unique<Station>(
        parent, *accepted, Address{source->host, inherits ? uint16_t{0} : source->port});
    station = own_station_.get();
    if (!connected)
        return;
    address_mask = 0;
    connection =
        std::make_unique<Connection>(*this, address_from(info->dest_addr, info->dest_addrlen));
    if (inherits)
        connection->inherit(*info->handle);
}

Endpoint::Endpoint(Endpoint &scalable, size_t fid_class, int index,
                   std::optional<uint64_t> op_flags, void *context)
    : handle(*this, fid_class, context), domain(*scalable.domain), station(scalable.station),
      index_(static_cast<unsigned>(index)), scalable_(scalable) {
    const size_t side = transmits() ? 0 : 1;
    require(scalable.fid_class() == FI_CLASS_SEP, FI_ENOSYS,
            "only a scalable endpoint has contexts");
    require(index_ < std::min(scalable.context_counts_[side], max_contexts), FI_EINVAL,
            "there is no such context");
    set_up(*domain->attributes);
    caps_ = scalable.caps_;
    orders_ = scalable.orders_;
    least_multi_room_ = scalable.least_multi_room_;
    set_default_flags(op_flags.value_or(scalable.tx_flags), op_flags.value_or(scalable.rx_flags));
    const ControlVisit visit(domain->gate);
    require((scalable.contexts_open_[side] >> index_ & 1) == 0, FI_EBUSY,
            "that context is open already");
    scalable.contexts_open_[side] |= 1U << index_;
}

Endpoint::Endpoint(Domain &parent, const fi_rx_attr *attributes, void *context)
    : handle(*this, FI_CLASS_SRX_CTX, context), domain(parent),
      shared_inbox_(std::make_unique<psm::Inbox>(parent.stock)) {
    set_up(*parent.attributes);
    if (attributes != nullptr)
        set_default_flags(0, attributes->op_flags);
    directed = ((attributes != nullptr ? attributes->caps : caps_) & FI_DIRECTED_RECV) != 0;
    inbox = shared_inbox_.get();
    sinks[receive] = &shared_sink_;
}

Endpoint::Endpoint(Endpoint &original, uint64_t flags)
    : handle(*this, original.fid_class(), original.handle.fid.fid.context),
      domain(*original.domain), original_(original.original_ ? *original.original_ : original) {
    set_up(*domain->attributes);
    tx_flags = original.tx_flags;
    rx_flags = original.rx_flags;
    follow(*original_);
    set_flags_of_side(flags);
    original_->aliases_.push_back(this);
}

void Endpoint::follow(const Endpoint &original) noexcept {
    peers = original.peers;
    engine = original.engine;
    inbox = original.inbox;
    address_mask = original.address_mask;
    directed = original.directed;
    sinks = original.sinks;
    station = original.station;
    orders_ = original.orders_;
    tx_selective_ = original.tx_selective_;
    rx_selective_ = original.rx_selective_;
    enabled_ = true; // it takes no bindings of its own
    set_default_flags(tx_flags, rx_flags);
}

void Endpoint::set_up(const fi_info &info) {
    handle.fid.ops = &endpoint_ops;
    install_cm_ops(handle.fid);
    install_message_ops(handle.fid, domain->gate.locking());
    install_rma_ops(handle.fid);
    install_atomic_ops(handle.fid);
    install_collective_ops(handle.fid);
    caps_ = info.caps;
    orders_ = info.tx_attr->msg_order;
    set_default_flags(info.tx_attr->op_flags, info.rx_attr->op_flags);
}

void Endpoint::set_default_flags(uint64_t tx, uint64_t rx) {
    tx_flags = tx & tx_op_flags;
    rx_flags = rx & rx_op_flags;
    send_options = options_for(send, tx_flags);
    receive_options = options_for(receive, rx_flags);
    by_trigger = ((tx_flags | rx_flags) & FI_TRIGGER) != 0;
}

uint32_t Endpoint::options_for(Role role, uint64_t flags) const noexcept {
    namespace option = psm::option;
    const auto when = [&](uint64_t any_of, uint32_t then) {
        return (flags & any_of) != 0 ? then : 0;
    };
    const uint32_t report = (role == receive ? rx_selective_ : tx_selective_)
                                ? when(FI_COMPLETION, option::report)
                                : option::report;
    if (role == receive)
        return report | when(FI_MULTI_RECV, option::multi) | (shared_inbox_ ? option::shared : 0);
    const uint64_t kept_by_waiting = role == write  ? orders_after_write
                                     : role == read ? orders_after_read
                                                    : 0;
    return report | when(FI_REMOTE_CQ_DATA, option::has_data) | when(FI_INJECT, option::inject) |
           when(FI_TRANSMIT_COMPLETE, option::await_ack) |
           when(FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE, option::await_match) |
           when(FI_FENCE, option::fence) | ((orders_ & kept_by_waiting) != 0 ? option::barrier : 0);
}

void Endpoint::close() {
    if (connection)
        connection->abandon();
    {
        const ControlVisit visit(domain->gate);
        domain->triggers.drop(
            [&](const void *, const coll::Work &work) { return work.owner == this; });
        if (inbox != nullptr && !shared_receive_ && !own_station_ && !original_)
            inbox->discard_posted();
    }
    if (own_station_)
        own_station_->wind_down();
    if (scalable_)
        require(settle(), FI_EBUSY, "the context's buffers are still in use");
}

bool Endpoint::settle() {
    const auto in_use = [&](const psm::Sink *sink) {
        return sink != nullptr && engine->works_for(sink);
    };
    return domain->progress_until(longest_settling, [&] {
        return std::ranges::none_of(sinks, in_use) && !(transmits() && station->collectives.busy());
    });
}

Endpoint::~Endpoint() {
    const ControlVisit visit(domain->gate);
    if (original_)
        std::erase(original_->aliases_, this);
    if (scalable_) {
        // The station goes on, and must not report to what we held open.
        for (psm::Sink *sink : sinks)
            if (sink != nullptr)
                *sink = {};
        if (enabled_ && receives())
            engine->responder.events[index_] = {};
        scalable_->contexts_open_[transmits() ? 0 : 1] &= ~(1U << index_);
    }
    if (own_station_)
        own_station_->stop();
    own_station_ = nullptr;
    shared_inbox_ = nullptr;
    if (shared_receive_) {
        std::erase(shared_receive_->sharers_, this);
        shared_receive_->follow_first_sharer();
    }
    if (events)
        events->forget(handle.fid.fid);
}

// What a shared receive context cannot learn from a message, it takes from its first endpoint.
void Endpoint::follow_first_sharer() noexcept {
    const Endpoint *first = sharers_.empty() ? nullptr : sharers_.front();
    shared_sink_ = first != nullptr ? *first->sinks[receive] : psm::Sink{};
    station = first != nullptr && !first->connection ? first->station : nullptr;
    rx_selective_ = first != nullptr && first->rx_selective_;
    set_default_flags(0, rx_flags);
}

void Endpoint::bind(fid &other, uint64_t flags) {
    const ControlVisit visit(domain->gate);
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
             vector != nullptr && station != nullptr && !connection)
        station->bind(of_our_domain(vector));
    else if (auto *transmit = as<SharedTransmit>(&other))
        shared_transmit_ = Held(of_our_domain(transmit));
    else if (auto *shared = as<Endpoint>(&other);
             shared != nullptr && shared->shared_inbox_ && fid_class() == FI_CLASS_EP)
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

void Endpoint::control(int command, void *argument) {
    const ControlVisit visit(domain->gate);
    if (command == FI_ENABLE)
        return enable();
    if (command == FI_ALIAS) {
        const auto &alias = *static_cast<struct fi_alias *>(argument);
        require(fid_class() != FI_CLASS_SEP && fid_class() != FI_CLASS_SRX_CTX, FI_EINVAL,
                "a scalable endpoint or a shared context has no aliases");
        *alias.fid = &(new Endpoint(*this, alias.flags))->handle.fid.fid;
        return;
    }
    if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
        refuse();
    uint64_t &flags = *static_cast<uint64_t *>(argument);
    if (command == FI_GETOPSFLAG)
        flags = side_of(flags) == FI_TRANSMIT ? tx_flags : rx_flags;
    else
        set_flags_of_side(flags);
}

void Endpoint::set_flags_of_side(uint64_t flags) {
    const uint64_t side = side_of(flags);
    require((flags & ~side & ~(side == FI_TRANSMIT ? tx_op_flags : rx_op_flags)) == 0, FI_EBADFLAGS,
            "those cannot be default flags");
    set_default_flags(side == FI_TRANSMIT ? flags : tx_flags, side == FI_RECV ? flags : rx_flags);
}

void Endpoint::enable() {
    if (enabled_ || shared_inbox_)
        return;
    const auto counted = [&](Role from, Role to) {
        return std::any_of(&counters_[from], &counters_[to] + 1,
                           [](const auto &counter) { return bool(counter); });
    };
    require(connection || station->vector() != nullptr || fid_class() == FI_CLASS_SEP, FI_ENOAV,
            "the endpoint needs an address vector");
    require(!transmits() || (caps_ & tx_modifiers) == 0 || tx_queue_ || counted(send, read),
            FI_ENOCQ, "the endpoint needs a completion queue for transmitting");
    require(!receives() || (caps_ & FI_RECV) == 0 || rx_queue_ || counted(receive, remote_read),
            FI_ENOCQ, "the endpoint needs a completion queue for receiving");
    station->enable();
    engine = station->engine();
    if (transmits()) {
        for (const Role role : {send, write, read})
            sinks[role] = &station->sinks.emplace_back(
                psm::Sink{tx_queue_ ? &tx_queue_->queue : nullptr, counters_[role].get()});
        peers = &station->peers;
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
    receive_locator_.station = access_locator_.station = station;
    receive_locator_.next = counters_[receive].get();
    sinks[receive] = &station->sinks.emplace_back(
        psm::Sink{queue, locates ? &receive_locator_ : receive_locator_.next});
    engine->responder.events[index_] = {queue, locates ? &access_locator_ : nullptr,
                                        counters_[remote_write].get(),
                                        counters_[remote_read].get()};
    if (shared_receive_) {
        engine->receiver.share(index_, *shared_receive_->inbox, *sinks[receive]);
        shared_receive_->sharers_.push_back(this);
        shared_receive_->follow_first_sharer();
    } else {
        engine->receiver.inbox(index_).least_multi_room = least_multi_room_;
    }
    inbox = &engine->receiver.inbox(index_);
    directed = (caps_ & FI_DIRECTED_RECV) != 0;
}

void Endpoint::Locator::count(psm::Request &ended) noexcept {
    if (next != nullptr)
        next->count(ended);
    if (const std::optional<uint64_t> index =
            station->vector()->table.find(Address::of_key(ended.peer))) {
        ended.origin = *index;
        ended.options |= psm::option::located;
    }
}

ssize_t Endpoint::cancel(void *context) {
    const Visit visit(domain->gate);
    if (inbox != nullptr && inbox->cancel(context))
        return 0;
    std::vector<coll::Work> cancelled;
    domain->triggers.drop([&](const void *, const coll::Work &work) {
        const bool named = work.owner == this && work.name == context;
        if (named)
            cancelled.push_back(work);
        return named;
    });
    for (const coll::Work &work : cancelled)
        work.fail(FI_ECANCELED);
    return cancelled.empty() ? -FI_ENOENT : 0;
}

void Endpoint::get_option(int name, void *value, size_t *size) const {
    require(name == FI_OPT_MIN_MULTI_RECV || (name == FI_OPT_CM_DATA_SIZE && connection),
            FI_ENOPROTOOPT, "");
    give_size(name == FI_OPT_CM_DATA_SIZE ? max_cm_data_bytes : least_multi_room_, value, size);
}

void Endpoint::set_option(int name, const void *value, size_t size) {
    require(name == FI_OPT_MIN_MULTI_RECV, FI_ENOPROTOOPT, "");
    require(value != nullptr && size == sizeof least_multi_room_, FI_EINVAL,
            "FI_OPT_MIN_MULTI_RECV is a size_t");
    const ControlVisit visit(domain->gate);
    std::memcpy(&least_multi_room_, value, size);
    if (inbox != nullptr)
        inbox->least_multi_room = least_multi_room_;
}

} // namespace softhfi::ofi
