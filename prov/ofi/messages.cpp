// fi_msg and fi_tagged. The commonest calls have a fast path, and fall back on the long form.
#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/calls.hpp"
#include "prov/ofi/limits.hpp"

namespace softhfi::ofi {
namespace {

namespace option = psm::option;

constexpr uint32_t tagged_option(uint64_t kind) noexcept {
    return (kind & FI_TAGGED) != 0 ? option::tagged : 0;
}

// The peer at an address, if it has been looked up before.
inline psm::Peer *known_peer(const Endpoint &endpoint, fi_addr_t address) noexcept {
    const uint64_t index = address & endpoint.address_mask;
    return index < endpoint.peers->size() ? (*endpoint.peers)[index] : nullptr;
}

int post_receive(Endpoint &endpoint, const Call &call, const IoList &buffer, uint64_t ignore) {
    const psm::Sink &sink = sink_of(endpoint, call);
    const bool claims = (call.flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM;
    const bool discards = (call.flags & FI_DISCARD) != 0;
    psm::Peer *source = nullptr;
    if (endpoint.directed && call.address != FI_ADDR_UNSPEC && !claims) {
        require(endpoint.core != nullptr, FI_ENOAV, "a directed receive needs an address vector");
        source = &endpoint.core->peer(endpoint.core->vector()->index_of(call.address));
    }
    uint32_t options =
        endpoint.options_for(Endpoint::receive, call.flags) | tagged_option(call.kind);
    if (call.sink != nullptr)
        options &= ~(option::shared | ((call.flags & FI_COMPLETION) == 0 ? option::report : 0));
    if ((call.flags & FI_PEEK) != 0)
        options |= option::report; // its completion is its whole purpose

    psm::RequestPool &pool = endpoint.domain->pool;
    psm::Request &request = pool.requests.make(
        psm::Completion{.context = call.context, .flags = call.kind, .tag = call.tag}, &sink,
        options);
    request.set_pieces(buffer);
    request.peer = source != nullptr ? source->key : 0;
    request.ignore = ignore;
    request.parts = 0;
    if ((call.flags & FI_PEEK) != 0) {
        endpoint.domain->progress();
        endpoint.matcher->peek(request,
                               {.claim = (call.flags & FI_CLAIM) != 0, .discard = discards});
    } else if (!claims) {
        endpoint.matcher->post(request);
        if (source != nullptr)
            endpoint.core->engine()->expect(*source);
    } else if (!endpoint.matcher->claim(request, discards)) {
        pool.discard(request);
        throw Error(FI_EINVAL, "no message has been claimed under that context");
    }
    return 0;
}

template <uint64_t Kind> [[gnu::noinline]]
ssize_t send_vector(fid_ep *ep, const iovec *pieces, size_t count, fi_addr_t to, uint64_t tag,
                    uint64_t data, void *context, uint64_t flags, bool silent) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    const fi_msg_tagged message{.msg_iov = pieces,
                                .iov_count = count,
                                .addr = to,
                                .tag = tag,
                                .context = context,
                                .data = data};
    return guarded([&] {
        return send_message(endpoint, message, Kind,
                            flags | (silent ? FI_INJECT : endpoint.tx_flags), nullptr, silent);
    });
}

template <uint64_t Kind> [[gnu::noinline]]
ssize_t receive_vector(fid_ep *ep, const iovec *pieces, size_t count, fi_addr_t from, uint64_t tag,
                       uint64_t ignore, void *context) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    const fi_msg_tagged message{.msg_iov = pieces,
                                .iov_count = count,
                                .addr = from,
                                .tag = tag,
                                .ignore = ignore,
                                .context = context};
    return guarded([&] {
        return receive_message(endpoint, message, Kind,
                               Kind == FI_MSG ? endpoint.rx_flags
                                              : endpoint.rx_flags & ~FI_MULTI_RECV);
    });
}

// Open MPI would crash on an error entry that has no context.
uint32_t muted(uint32_t options, const void *context) noexcept {
    return (options & option::report) == 0 && context == nullptr ? options | option::mute : options;
}

// The second fastest path: a send from one piece, to a peer that has been looked up before.
template <uint64_t Kind, bool Silent, bool HasData> [[gnu::noinline]]
ssize_t send_buffer(fid_ep *ep, const void *buffer, size_t size, uint64_t data, fi_addr_t to,
                    uint64_t tag, void *context) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    const uint32_t options = (Silent ? option::inject : endpoint.send_options) |
                             tagged_option(Kind) | (HasData ? option::has_data : 0);
    const size_t most = (options & option::inject) != 0 ? psm::inject_bytes : max_message_bytes;
    return guarded([&]() -> ssize_t {
        if ((buffer != nullptr || size == 0) && size <= most && !endpoint.by_trigger) {
            const GateLock lock(endpoint.domain->gate);
            const psm::Completion entry{
                .context = context, .flags = Kind | FI_SEND, .data = data, .tag = tag};
            if (psm::Peer *peer = known_peer(endpoint, to))
                return endpoint.engine->send(
                    *peer, {entry, endpoint.sinks[Endpoint::send], muted(options, context)},
                    {buffer, size});
        }
        const iovec piece{const_cast<void *>(buffer), size};
        return send_vector<Kind>(ep, &piece, 1, to, tag, data, context,
                                 HasData ? FI_REMOTE_CQ_DATA : 0, Silent);
    });
}

// The express path: a tiny message to a peer on this host, while there is a credit for it.
template <Locking Mode, uint64_t Kind, bool Silent, bool HasData> [[gnu::always_inline]]
inline ssize_t send(fid_ep *ep, const void *buffer, size_t size, uint64_t data, fi_addr_t to,
                    uint64_t tag, void *context) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    Domain &domain = *endpoint.domain;
    if (size <= psm::tiny_bytes && data <= UINT32_MAX && (buffer != nullptr || size == 0) &&
        domain.gate.try_enter<Mode>()) [[likely]] {
        psm::Peer *peer = known_peer(endpoint, to);
        const psm::Sink *sink = endpoint.sinks[Endpoint::send];
        const uint32_t options = endpoint.send_options;
        const psm::Operation operation{
            {.context = context, .flags = Kind | FI_SEND, .data = data, .tag = tag},
            sink,
            tagged_option(Kind) | (HasData ? option::has_data : 0)};
        const bool sent =
            peer != nullptr &&
            (Silent ? sink->handler == nullptr
                    : (options & (option::await_delivery | option::await_match)) == 0 &&
                          !endpoint.by_trigger && domain.pool.requests.stocked()) &&
            endpoint.engine->send_express(*peer, operation, buffer, size);
        if (sent && !Silent)
            domain.pool.finish(domain.pool.requests.make(operation.entry, sink, options));
        domain.gate.leave<Mode>();
        if (sent) [[likely]]
            return 0;
    }
    return send_buffer<Kind, Silent, HasData>(ep, buffer, size, data, to, tag, context);
}

// The fast path for a receive: into one piece, from anybody or from a peer that is connected.
template <Locking Mode, uint64_t Kind> [[gnu::always_inline]]
inline ssize_t receive(fid_ep *ep, void *buffer, size_t size, fi_addr_t from, uint64_t tag,
                       uint64_t ignore, void *context) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    Domain &domain = *endpoint.domain;
    if (size <= max_message_bytes && (buffer != nullptr || size == 0) &&
        domain.gate.try_enter<Mode>()) [[likely]] {
        const bool any = !endpoint.directed || from == FI_ADDR_UNSPEC;
        const psm::Peer *source = any ? nullptr : known_peer(endpoint, from);
        const bool simple =
            endpoint.matcher != nullptr && !endpoint.by_trigger &&
            (any || (source != nullptr && source->awaited)) &&
            (Kind == FI_TAGGED || (endpoint.receive_options & option::multi) == 0) &&
            domain.pool.requests.stocked();
        if (simple) [[likely]] {
            psm::Request &request = domain.pool.requests.make(
                psm::Completion{context, Kind | FI_RECV, size, buffer, 0, tag},
                endpoint.sinks[Endpoint::receive],
                (endpoint.receive_options & ~option::multi) | tagged_option(Kind));
            request.peer = any ? 0 : source->key;
            request.ignore = ignore;
            endpoint.matcher->post(request);
        }
        domain.gate.leave<Mode>();
        if (simple) [[likely]]
            return 0;
    }
    const iovec piece{buffer, size};
    return receive_vector<Kind>(ep, &piece, 1, from, tag, ignore, context);
}

template <Locking Mode> constinit fi_ops_msg message_ops{
    .size = sizeof(fi_ops_msg),
    .recv =
        [](fid_ep *ep, void *buffer, size_t size, void *, fi_addr_t from, void *context) {
            return receive<Mode, FI_MSG>(ep, buffer, size, from, 0, 0, context);
        },
    .recvv =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t from, void *context) {
            return receive_vector<FI_MSG>(ep, pieces, count, from, 0, 0, context);
        },
    .recvmsg =
        [](fid_ep *ep, const fi_msg *message, uint64_t flags) {
            return guarded([&] {
                return receive_message(owner<Endpoint>(ep), as_tagged(*message), FI_MSG, flags);
            });
        },
    .send =
        [](fid_ep *ep, const void *buffer, size_t size, void *, fi_addr_t to, void *context) {
            return send<Mode, FI_MSG, false, false>(ep, buffer, size, 0, to, 0, context);
        },
    .sendv =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t to, void *context) {
            return send_vector<FI_MSG>(ep, pieces, count, to, 0, 0, context, 0, false);
        },
    .sendmsg =
        [](fid_ep *ep, const fi_msg *message, uint64_t flags) {
            return guarded([&] {
                return send_message(owner<Endpoint>(ep), as_tagged(*message), FI_MSG, flags);
            });
        },
    .inject =
        [](fid_ep *ep, const void *buffer, size_t size, fi_addr_t to) {
            return send<Mode, FI_MSG, true, false>(ep, buffer, size, 0, to, 0, nullptr);
        },
    .senddata =
        [](fid_ep *ep, const void *buffer, size_t size, void *, uint64_t data, fi_addr_t to,
           void *context) {
            return send<Mode, FI_MSG, false, true>(ep, buffer, size, data, to, 0, context);
        },
    .injectdata =
        [](fid_ep *ep, const void *buffer, size_t size, uint64_t data, fi_addr_t to) {
            return send<Mode, FI_MSG, true, true>(ep, buffer, size, data, to, 0, nullptr);
        },
};

template <Locking Mode> constinit fi_ops_tagged tagged_ops{
    .size = sizeof(fi_ops_tagged),
    .recv =
        [](fid_ep *ep, void *buffer, size_t size, void *, fi_addr_t from, uint64_t tag,
           uint64_t ignore, void *context) {
            return receive<Mode, FI_TAGGED>(ep, buffer, size, from, tag, ignore, context);
        },
    .recvv =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t from, uint64_t tag,
           uint64_t ignore, void *context) {
            return receive_vector<FI_TAGGED>(ep, pieces, count, from, tag, ignore, context);
        },
    .recvmsg =
        [](fid_ep *ep, const fi_msg_tagged *message, uint64_t flags) {
            return guarded(
                [&] { return receive_message(owner<Endpoint>(ep), *message, FI_TAGGED, flags); });
        },
    .send =
        [](fid_ep *ep, const void *buffer, size_t size, void *, fi_addr_t to, uint64_t tag,
           void *context) {
            return send<Mode, FI_TAGGED, false, false>(ep, buffer, size, 0, to, tag, context);
        },
    .sendv =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t to, uint64_t tag,
           void *context) {
            return send_vector<FI_TAGGED>(ep, pieces, count, to, tag, 0, context, 0, false);
        },
    .sendmsg =
        [](fid_ep *ep, const fi_msg_tagged *message, uint64_t flags) {
            return guarded(
                [&] { return send_message(owner<Endpoint>(ep), *message, FI_TAGGED, flags); });
        },
    .inject =
        [](fid_ep *ep, const void *buffer, size_t size, fi_addr_t to, uint64_t tag) {
            return send<Mode, FI_TAGGED, true, false>(ep, buffer, size, 0, to, tag, nullptr);
        },
    .senddata =
        [](fid_ep *ep, const void *buffer, size_t size, void *, uint64_t data, fi_addr_t to,
           uint64_t tag, void *context) {
            return send<Mode, FI_TAGGED, false, true>(ep, buffer, size, data, to, tag, context);
        },
    .injectdata =
        [](fid_ep *ep, const void *buffer, size_t size, uint64_t data, fi_addr_t to, uint64_t tag) {
            return send<Mode, FI_TAGGED, true, true>(ep, buffer, size, data, to, tag, nullptr);
        },
};

} // namespace

ssize_t send_message(Endpoint &endpoint, const fi_msg_tagged &message, uint64_t kind,
                     uint64_t flags, const Deferral *deferral, bool silent) {
    check_flags(flags, tx_op_flags | FI_REMOTE_CQ_DATA | FI_FENCE);
    const Call call{Endpoint::send,  kind | FI_SEND, flags,       message.addr,
                    message.context, message.data,   message.tag, silent};
    return start(endpoint, call, deferral,
                 [buffer = buffer_of(message.msg_iov, message.iov_count, flags)](Endpoint &from,
                                                                                 const Call &now) {
                     auto [peer, operation] = resolve_call(from, now);
                     operation.options =
                         muted(operation.options | tagged_option(now.kind), now.context);
                     return from.engine->send(peer, operation, buffer);
                 });
}

ssize_t receive_message(Endpoint &endpoint, const fi_msg_tagged &message, uint64_t kind,
                        uint64_t flags, const Deferral *deferral) {
    // Applications pass the flags of the completion that they expect, too.
    check_flags(flags, FI_REMOTE_CQ_DATA | completion_levels |
                           (kind == FI_TAGGED ? FI_PEEK | FI_CLAIM | FI_DISCARD : FI_MULTI_RECV));
    require((flags & FI_DISCARD) == 0 || (flags & (FI_PEEK | FI_CLAIM)) != 0, FI_EBADFLAGS,
            "FI_DISCARD goes with FI_PEEK or FI_CLAIM");
    require((flags & FI_MULTI_RECV) == 0 || message.iov_count == 1, FI_EINVAL,
            "a multi-receive buffer has one piece");
    // A null buffer has no room, whatever its length, which is enough for an empty message.
    const bool is_null = message.iov_count == 1 && message.msg_iov != nullptr &&
                         message.msg_iov->iov_base == nullptr;
    const bool fills = (flags & (FI_PEEK | FI_DISCARD)) == 0 && !is_null;
    const Call call{Endpoint::receive, kind | FI_RECV, flags, message.addr, message.context, 0,
                    message.tag};
    return start(endpoint, call, deferral,
                 [buffer = buffer_of(message.msg_iov, fills ? message.iov_count : 0, 0),
                  ignore = message.ignore](Endpoint &at, const Call &now) {
                     return post_receive(at, now, buffer, ignore);
                 });
}

void install_message_ops(fid_ep &endpoint, Locking locking) noexcept {
    endpoint.msg =
        locking == Locking::none ? &message_ops<Locking::none> : &message_ops<Locking::spin>;
    endpoint.tagged =
        locking == Locking::none ? &tagged_ops<Locking::none> : &tagged_ops<Locking::spin>;
}

} // namespace softhfi::ofi
