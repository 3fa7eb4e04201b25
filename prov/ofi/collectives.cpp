#include "prov/ofi/multicast.hpp"

namespace softhfi::ofi {
namespace {

using coll::Kind;

struct Arguments {
    Kind kind;
    fi_addr_t group;
    uint64_t flags;
    void *context;
    const void *data = nullptr;
    void *result = nullptr;
    size_t count = 0;
    fi_datatype type = FI_UINT8;
    fi_op op = FI_NOOP;
    fi_addr_t root = FI_ADDR_NOTAVAIL;
};

// The size of an element, or 0 if the collective cannot do that to that type.
size_t collective_element(Kind kind, fi_datatype type, fi_op op) noexcept {
    if (kind == Kind::barrier)
        return 1;
    if (kind > Kind::gather || static_cast<unsigned>(type) > FI_UINT128)
        return 0;
    const auto our_type = static_cast<psm::Datatype>(type);
    const bool possible =
        !coll::reduces(kind) || (static_cast<unsigned>(op) <= FI_BXOR &&
                                 psm::is_defined(static_cast<psm::AtomicOp>(op), our_type));
    return possible ? psm::size_of(our_type) : 0;
}

int begin_collective(Endpoint &endpoint, const Call &call, const Arguments &arguments) {
    const psm::Sink &sink =
        endpoint.domain->sink_for(sink_of(endpoint, call).queue, sink_of(endpoint, call).handler);
    const auto joined =
        std::ranges::find(endpoint.groups, arguments.group,
                          [](const Multicast *each) { return each->handle.fid.fi_addr; });
    require(joined != endpoint.groups.end() && (*joined)->group, FI_EINVAL,
            "the endpoint is not in such a group");
    Multicast &multicast = **joined;
    const size_t members = multicast.indexes.size();
    const auto root = static_cast<size_t>(std::ranges::find(multicast.indexes, arguments.root) -
                                          multicast.indexes.begin());
    require(!coll::has_root(arguments.kind) || root < members, FI_EINVAL,
            "the root is not in the group");
    require(arguments.count <=
                max_message_bytes /
                    collective_element(arguments.kind, arguments.type, arguments.op) / members,
            FI_EMSGSIZE, "the collective is too large");

    const bool is_root = multicast.group->rank == root;
    const bool gives = arguments.kind != Kind::scatter || is_root;
    const bool gets = (arguments.kind != Kind::reduce && arguments.kind != Kind::gather) || is_root;
    require(arguments.kind == Kind::barrier || arguments.count == 0 ||
                ((!gives || arguments.data != nullptr || arguments.kind == Kind::broadcast) &&
                 (!gets || arguments.result != nullptr)),
            FI_EINVAL, "a buffer is null");

    psm::RequestPool &pool = endpoint.domain->pool;
    const auto report = [&pool, &sink, call,
                         options = endpoint.options_for(call.role, call.flags) &
                                   psm::option::report](int error) {
        return pool.try_finish({call.context, call.kind}, sink, options, error);
    };
    const coll::Call what{arguments.kind,
                          arguments.data,
                          arguments.result,
                          arguments.count,
                          static_cast<psm::Datatype>(arguments.type),
                          static_cast<psm::AtomicOp>(arguments.op),
                          root};
    endpoint.core->collectives.start(*multicast.group, what, report);
    endpoint.domain->mark_work_pending();
    endpoint.core->collectives.progress(*endpoint.engine);
    return 0;
}

ssize_t post_collective(fid_ep *ep, const Arguments &arguments,
                        bool with_defaults = true) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    return guarded([&] {
        check_flags(arguments.flags, completion_levels | FI_SEND | FI_RECV);
        require(collective_element(arguments.kind, arguments.type, arguments.op) != 0,
                FI_EOPNOTSUPP, "that collective cannot do that operation on that datatype");
        const uint64_t flags =
            arguments.flags | (with_defaults ? endpoint.tx_flags & FI_COMPLETION : 0);
        return start(endpoint,
                     {Endpoint::send, FI_COLLECTIVE, flags, arguments.group, arguments.context},
                     nullptr, [arguments](Endpoint &from, const Call &now) {
                         return begin_collective(from, now, arguments);
                     });
    });
}

ssize_t post_collective_message(fid_ep *ep, const fi_msg_collective *message, fi_ioc *results,
                                void ** /*descriptors*/, size_t result_count,
                                uint64_t flags) noexcept {
    if (message->iov_count > 1 || result_count > 1 ||
        static_cast<unsigned>(message->coll) > FI_GATHER)
        return -FI_EINVAL;
    const auto kind = static_cast<Kind>(message->coll);
    const fi_ioc data = message->iov_count > 0 ? *message->msg_iov : fi_ioc{};
    const fi_ioc result =
        result_count > 0 && (kind != Kind::broadcast || data.addr == nullptr) ? *results : data;
    return post_collective(ep,
                           {kind, message->coll_addr, flags, message->context, data.addr,
                            result.addr, message->iov_count > 0 ? data.count : result.count,
                            kind == Kind::barrier ? FI_UINT8 : message->datatype, message->op,
                            message->root_addr},
                           false);
}

template <Kind Which>
ssize_t move_among_all(fid_ep *ep, const void *data, size_t count, void * /*descriptor*/,
                       void *result, void * /*descriptor*/, fi_addr_t group, fi_datatype type,
                       uint64_t flags, void *context) noexcept {
    return post_collective(ep, {Which, group, flags, context, data, result, count, type});
}

template <Kind Which>
ssize_t reduce_among_all(fid_ep *ep, const void *data, size_t count, void * /*descriptor*/,
                         void *result, void * /*descriptor*/, fi_addr_t group, fi_datatype type,
                         fi_op op, uint64_t flags, void *context) noexcept {
    return post_collective(ep, {Which, group, flags, context, data, result, count, type, op});
}

template <Kind Which>
ssize_t move_with_root(fid_ep *ep, const void *data, size_t count, void * /*descriptor*/,
                       void *result, void * /*descriptor*/, fi_addr_t group, fi_addr_t root,
                       fi_datatype type, uint64_t flags, void *context) noexcept {
    return post_collective(
        ep, {Which, group, flags, context, data, result, count, type, FI_NOOP, root});
}

constinit fi_ops_collective collective_ops{
    .size = sizeof(fi_ops_collective),
    .barrier =
        [](fid_ep *ep, fi_addr_t group, void *context) {
            return post_collective(ep, {Kind::barrier, group, 0, context});
        },
    .broadcast =
        [](fid_ep *ep, void *buffer, size_t count, void *, fi_addr_t group, fi_addr_t root,
           fi_datatype type, uint64_t flags, void *context) {
            return post_collective(ep, {Kind::broadcast, group, flags, context, buffer, buffer,
                                        count, type, FI_NOOP, root});
        },
    .alltoall = move_among_all<Kind::alltoall>,
    .allreduce = reduce_among_all<Kind::allreduce>,
    .allgather = move_among_all<Kind::allgather>,
    .reduce_scatter = reduce_among_all<Kind::reduce_scatter>,
    .reduce =
        [](fid_ep *ep, const void *data, size_t count, void *, void *result, void *,
           fi_addr_t group, fi_addr_t root, fi_datatype type, fi_op op, uint64_t flags,
           void *context) {
            return post_collective(
                ep, {Kind::reduce, group, flags, context, data, result, count, type, op, root});
        },
    .scatter = move_with_root<Kind::scatter>,
    .gather = move_with_root<Kind::gather>,
    .msg = post_collective_message,
    .barrier2 =
        [](fid_ep *ep, fi_addr_t group, uint64_t flags, void *context) {
            return post_collective(ep, {Kind::barrier, group, flags, context});
        },
};

} // namespace

int query_collective(fid_domain * /*domain*/, fi_collective_op kind, fi_collective_attr *attributes,
                     uint64_t flags) noexcept {
    if (attributes == nullptr || flags != 0)
        return attributes == nullptr ? -FI_EINVAL : -FI_EBADFLAGS;
    const size_t element =
        static_cast<unsigned>(kind) > FI_GATHER
            ? 0
            : collective_element(static_cast<Kind>(kind), attributes->datatype, attributes->op);
    if (element == 0)
        return -FI_EOPNOTSUPP;
    attributes->datatype_attr = {max_message_bytes / element, element};
    attributes->max_members = max_addresses;
    attributes->mode = 0;
    return 0;
}

void install_collective_ops(fid_ep &endpoint) noexcept {
    endpoint.collective = &collective_ops;
}

} // namespace softhfi::ofi
