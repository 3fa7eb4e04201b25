#include "prov/ofi/endpoint.hpp"

#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/calls.hpp"
#include "prov/ofi/limits.hpp"
#include "prov/ofi/naming.hpp"
#include "prov/ofi/passive_endpoint.hpp"

namespace softhfi::ofi {
namespace {

template <size_t Class, class Attributes> int open_context(fid_ep *scalable, int index,
                                                           Attributes *attributes, fid_ep **opened,
                                                           void *context) noexcept {
    return open<Endpoint>(
        opened, owner<Endpoint>(scalable), Class, index,
        attributes != nullptr ? std::optional(attributes->op_flags) : std::nullopt, context);
}

constexpr Time idle_timeout = std::chrono::seconds(2);

// The strongest completion level among the flags counts. RMA and atomics always await the target.
uint32_t completion_option(Endpoint::Role role, uint64_t flags) noexcept {
    if ((flags & FI_MATCH_COMPLETE) != 0)
        return psm::option::await_match;
    if ((flags & FI_DELIVERY_COMPLETE) != 0)
        return role == Endpoint::send ? psm::option::await_delivery : 0;
    return (flags & FI_TRANSMIT_COMPLETE) != 0 ? psm::option::await_ack : 0;
}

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
    require(source.has_value(), FI_EINVAL,
            "the source address is not a sockaddr_in or sockaddr_in6");

    // With a handle, the source address is that of a passive endpoint, which has the port.
    const bool inherits = connected && info->handle != nullptr;
    require(!inherits || parent.fabric->lists_handle(info->handle), FI_EINVAL,
            "the handle is not an open connection request or passive endpoint of this fabric");
    own_core_ = std::make_unique<EndpointCore>(
        parent, *accepted, Address{source->host, inherits ? uint16_t{0} : source->port});
    core = own_core_.get();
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
    : handle(*this, fid_class, context), domain(*scalable.domain), core(scalable.core),
      index_(static_cast<unsigned>(index)), scalable_(scalable) {
    const size_t side = transmits() ? 0 : 1;
    require(scalable.fid_class() == FI_CLASS_SEP, FI_ENOSYS,
            "only a scalable endpoint has contexts");
    require(index_ < std::min(scalable.context_counts_[side], max_contexts), FI_EINVAL,
            "there is no such context");
    set_up(*domain->attributes);
    caps_ = scalable.caps_;
    orders_ = scalable.orders_;
    min_multi_recv_ = scalable.min_multi_recv_;
    set_default_flags(op_flags.value_or(scalable.tx_flags), op_flags.value_or(scalable.rx_flags));
    const ControlLock lock(domain->gate);
    require((scalable.contexts_open_[side] >> index_ & 1) == 0, FI_EBUSY,
            "that context is open already");
    scalable.contexts_open_[side] |= 1U << index_;
}

Endpoint::Endpoint(Domain &parent, const fi_rx_attr *attributes, void *context)
    : handle(*this, FI_CLASS_SRX_CTX, context), domain(parent),
      shared_matcher_(std::make_unique<psm::Matcher>(parent.pool)) {
    set_up(*parent.attributes);
    if (attributes != nullptr)
        set_default_flags(0, attributes->op_flags);
    directed = ((attributes != nullptr ? attributes->caps : caps_) & FI_DIRECTED_RECV) != 0;
    matcher = shared_matcher_.get();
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
    matcher = original.matcher;
    address_mask = original.address_mask;
    directed = original.directed;
    sinks = original.sinks;
    core = original.core;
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
        return report | when(FI_MULTI_RECV, option::multi) | (shared_matcher_ ? option::shared : 0);
    const uint64_t kept_by_waiting = role == write  ? orders_after_write
                                     : role == read ? orders_after_read
                                                    : 0;
    return report | when(FI_REMOTE_CQ_DATA, option::has_data) | when(FI_INJECT, option::inject) |
           completion_option(role, flags) | when(FI_FENCE, option::fence) |
           ((orders_ & kept_by_waiting) != 0 ? option::barrier : 0);
}

void Endpoint::close() {
    if (connection)
        connection->abandon();
    coll::Triggers::Queue dropped;
    {
        const ControlLock lock(domain->gate);
        dropped = domain->triggers.take(
            [&](const void *, const coll::Work &work) { return work.owner == this; });
        if (matcher != nullptr && !shared_receive_ && !own_core_ && !original_)
            matcher->discard_posted();
    }
    try {
        if (own_core_)
            own_core_->drain_and_disconnect();
        if (scalable_)
            require(wait_until_idle(), FI_EBUSY, "the context's buffers are still in use");
    } catch (...) { // the endpoint stays open, so the dropped work must be reported
        const ControlLock lock(domain->gate);
        domain->cancel(std::move(dropped));
        throw;
    }
}

bool Endpoint::wait_until_idle() {
    const auto in_use = [&](const psm::Sink *sink) {
        return sink != nullptr && engine->works_for(sink);
    };
    return domain->progress_until(idle_timeout, [&] {
        return std::ranges::none_of(sinks, in_use) && !(transmits() && core->collectives.busy());
    });
}

Endpoint::~Endpoint() {
    const ControlLock lock(domain->gate);
    if (original_)
        std::erase(original_->aliases_, this);
    if (scalable_) {
        // The core outlives this context, and must stop reporting to the context's queues and
        // counters.
        for (psm::Sink *sink : sinks)
            if (sink != nullptr)
                *sink = {};
        if (enabled_ && receives())
            engine->responder.events[index_] = {};
        scalable_->contexts_open_[transmits() ? 0 : 1] &= ~(1U << index_);
    }
    if (own_core_)
        own_core_->stop();
    own_core_ = nullptr;
    shared_matcher_ = nullptr;
    if (shared_receive_) {
        std::erase(shared_receive_->sharers_, this);
        shared_receive_->follow_first_sharer();
    }
    if (events)
        events->forget(handle.fid.fid);
}

void Endpoint::control(int command, void *argument) {
    const ControlLock lock(domain->gate);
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

ssize_t Endpoint::cancel(void *context) {
    const GateLock lock(domain->gate);
    if (matcher != nullptr && matcher->cancel(context))
        return 0;
    coll::Triggers::Queue cancelled =
        domain->triggers.take([&](const void *, const coll::Work &work) {
            return work.owner == this && work.name == context;
        });
    if (cancelled.empty())
        return -FI_ENOENT;
    domain->cancel(std::move(cancelled));
    return 0;
}

void Endpoint::get_option(int name, void *value, size_t *size) const {
    require(name == FI_OPT_MIN_MULTI_RECV || (name == FI_OPT_CM_DATA_SIZE && connection),
            FI_ENOPROTOOPT, "");
    give_size(name == FI_OPT_CM_DATA_SIZE ? max_cm_data_bytes : min_multi_recv_, value, size);
}

void Endpoint::set_option(int name, const void *value, size_t size) {
    require(name == FI_OPT_MIN_MULTI_RECV, FI_ENOPROTOOPT, "");
    require(value != nullptr && size == sizeof min_multi_recv_, FI_EINVAL,
            "FI_OPT_MIN_MULTI_RECV is a size_t");
    const ControlLock lock(domain->gate);
    std::memcpy(&min_multi_recv_, value, size);
    if (matcher != nullptr)
        matcher->least_multi_room = min_multi_recv_;
}

} // namespace softhfi::ofi
