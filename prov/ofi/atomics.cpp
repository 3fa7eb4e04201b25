#include "prov/ofi/calls.hpp"

namespace softhfi::ofi {
namespace {

// The size of an element, or 0 if a call of this form cannot do that to that type.
size_t element_size(Form form, fi_datatype type, fi_op op) noexcept {
    if (static_cast<unsigned>(type) > FI_UINT128 || static_cast<unsigned>(op) > FI_MSWAP)
        return 0;
    const auto our_type = static_cast<psm::Datatype>(type);
    const auto our_op = static_cast<psm::AtomicOp>(op);
    const bool fits = psm::compares(our_op) == (form == Form::compare) &&
                      (op != FI_ATOMIC_READ || form == Form::fetch);
    return fits && psm::is_defined(our_op, our_type) ? psm::size_of(our_type) : 0;
}

IoList elements_of(const fi_ioc *pieces, size_t count, size_t element) {
    require(count <= IoList::max_pieces && (pieces != nullptr || count == 0), FI_EINVAL,
            "a buffer has at most 8 pieces");
    IoList buffer;
    for (const fi_ioc &piece : std::span(pieces, count)) {
        require(piece.count <= psm::max_atomic_bytes, FI_EMSGSIZE,
                "an atomic operation has at most 4096 bytes");
        require(piece.addr != nullptr || piece.count == 0, FI_EINVAL, "a buffer is null");
        buffer.append(piece.addr, piece.count * element);
    }
    return buffer;
}

// The short forms have one remote range, as long as their operands.
struct Remote {
    fi_addr_t peer;
    uint64_t at;
    uint64_t key;
    fi_datatype type;
    fi_op op;
    void *context;
};

ssize_t post_atomic_on(fid_ep *ep, std::span<const fi_ioc> operands, const Remote &remote,
                       Form form = Form::plain, fi_msg_fetch result = {},
                       fi_msg_compare compare = {}, bool silent = false) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    if (operands.data() == nullptr && !operands.empty())
        return -FI_EINVAL;
    fi_rma_ioc target{remote.at, 0, remote.key};
    for (const fi_ioc &piece : operands)
        target.count += piece.count;
    const fi_msg_atomic message{operands.data(), nullptr, operands.size(), remote.peer,
                                &target,         1,       remote.type,     remote.op,
                                remote.context,  0};
    return guarded([&] {
        return post_atomic(endpoint, {message, form, result, compare},
                           silent ? FI_INJECT : endpoint.tx_flags & ~FI_INJECT, nullptr, silent);
    });
}

ssize_t post_atomic_on(fid_ep *ep, size_t count, const void *operand, const void *compare,
                       void *result, const Remote &remote, Form form,
                       bool silent = false) noexcept {
    const fi_ioc operands{const_cast<void *>(operand), count};
    const fi_ioc compares{const_cast<void *>(compare), count};
    fi_ioc results{result, count};
    return post_atomic_on(ep, {&operands, 1}, remote, form, {&results, nullptr, 1},
                          {&compares, nullptr, 1}, silent);
}

ssize_t post_atomic_message(fid_ep *ep, const AtomicCall &call, uint64_t flags) noexcept {
    return guarded([&] { return post_atomic(owner<Endpoint>(ep), call, flags); });
}

template <Form Which>
int most_elements(fid_ep * /*ep*/, fi_datatype type, fi_op op, size_t *count) noexcept {
    const size_t element = element_size(Which, type, op);
    if (element == 0)
        return -FI_EOPNOTSUPP;
    if (count != nullptr)
        *count = psm::max_atomic_bytes / element;
    return 0;
}

constinit fi_ops_atomic atomic_ops{
    .size = sizeof(fi_ops_atomic),
    .write =
        [](fid_ep *ep, const void *operand, size_t count, void *, fi_addr_t peer, uint64_t at,
           uint64_t key, fi_datatype type, fi_op op, void *context) {
            return post_atomic_on(ep, count, operand, nullptr, nullptr,
                                  {peer, at, key, type, op, context}, Form::plain);
        },
    .writev =
        [](fid_ep *ep, const fi_ioc *operands, void **, size_t count, fi_addr_t peer, uint64_t at,
           uint64_t key, fi_datatype type, fi_op op, void *context) {
            return post_atomic_on(ep, {operands, count}, {peer, at, key, type, op, context});
        },
    .writemsg = [](fid_ep *ep, const fi_msg_atomic *message,
                   uint64_t flags) { return post_atomic_message(ep, {*message}, flags); },
    .inject =
        [](fid_ep *ep, const void *operand, size_t count, fi_addr_t peer, uint64_t at, uint64_t key,
           fi_datatype type, fi_op op) {
            return post_atomic_on(ep, count, operand, nullptr, nullptr,
                                  {peer, at, key, type, op, nullptr}, Form::plain, true);
        },
    .readwrite =
        [](fid_ep *ep, const void *operand, size_t count, void *, void *result, void *,
           fi_addr_t peer, uint64_t at, uint64_t key, fi_datatype type, fi_op op, void *context) {
            return post_atomic_on(ep, count, operand, nullptr, result,
                                  {peer, at, key, type, op, context}, Form::fetch);
        },
    .readwritev =
        [](fid_ep *ep, const fi_ioc *operands, void **, size_t count, fi_ioc *results, void **,
           size_t result_count, fi_addr_t peer, uint64_t at, uint64_t key, fi_datatype type,
           fi_op op, void *context) {
            // A read has no operands to give its length.
            const std::span<const fi_ioc> lengths =
                op == FI_ATOMIC_READ ? std::span<const fi_ioc>(results, result_count)
                                     : std::span(operands, count);
            return post_atomic_on(ep, lengths, {peer, at, key, type, op, context}, Form::fetch,
                                  {results, nullptr, result_count});
        },
    .readwritemsg =
        [](fid_ep *ep, const fi_msg_atomic *message, fi_ioc *results, void **, size_t result_count,
           uint64_t flags) {
            return post_atomic_message(
                ep, {*message, Form::fetch, {results, nullptr, result_count}}, flags);
        },
    .compwrite =
        [](fid_ep *ep, const void *operand, size_t count, void *, const void *compare, void *,
           void *result, void *, fi_addr_t peer, uint64_t at, uint64_t key, fi_datatype type,
           fi_op op, void *context) {
            return post_atomic_on(ep, count, operand, compare, result,
                                  {peer, at, key, type, op, context}, Form::compare);
        },
    .compwritev =
        [](fid_ep *ep, const fi_ioc *operands, void **, size_t count, const fi_ioc *compares,
           void **, size_t compare_count, fi_ioc *results, void **, size_t result_count,
           fi_addr_t peer, uint64_t at, uint64_t key, fi_datatype type, fi_op op, void *context) {
            return post_atomic_on(ep, {operands, count}, {peer, at, key, type, op, context},
                                  Form::compare, {results, nullptr, result_count},
                                  {compares, nullptr, compare_count});
        },
    .compwritemsg =
        [](fid_ep *ep, const fi_msg_atomic *message, const fi_ioc *compares, void **,
           size_t compare_count, fi_ioc *results, void **, size_t result_count, uint64_t flags) {
            return post_atomic_message(ep,
                                       {*message,
                                        Form::compare,
                                        {results, nullptr, result_count},
                                        {compares, nullptr, compare_count}},
                                       flags);
        },
    .writevalid = most_elements<Form::plain>,
    .readwritevalid = most_elements<Form::fetch>,
    .compwritevalid = most_elements<Form::compare>,
};

} // namespace

ssize_t post_atomic(Endpoint &endpoint, const AtomicCall &call, uint64_t flags,
                    const Deferral *deferral, bool silent) {
    const fi_msg_atomic &message = call.message;
    check_flags(flags, tx_op_flags | FI_REMOTE_CQ_DATA | FI_FENCE);
    const size_t element = element_size(call.form, message.datatype, message.op);
    require(element != 0, FI_EOPNOTSUPP, "that call cannot do that operation on that datatype");
    const TargetList targets(message.rma_iov, message.rma_iov_count, &fi_rma_ioc::count, element);
    require(targets.size() <=
                ((flags & FI_INJECT) != 0 ? psm::inject_bytes : psm::max_atomic_bytes),
            FI_EMSGSIZE, "the atomic operation has too many elements");

    const auto buffer = [&](bool used, const fi_ioc *pieces, size_t count) {
        const IoList list = elements_of(pieces, used ? count : 0, element);
        require(!used || list.size() == targets.size(), FI_EINVAL,
                "the buffers of an atomic operation differ in length");
        return list;
    };
    const bool fetches = call.form != Form::plain;
    const psm::AtomicBuffers buffers{
        .op = static_cast<psm::AtomicOp>(message.op),
        .type = static_cast<psm::Datatype>(message.datatype),
        .operand = buffer(message.op != FI_ATOMIC_READ, message.msg_iov, message.iov_count),
        .compare = buffer(call.form == Form::compare, call.compare.msg_iov, call.compare.iov_count),
        .result = buffer(fetches, call.result.msg_iov, call.result.iov_count),
        .fetches = fetches};
    const Call details{fetches ? Endpoint::read : Endpoint::write,
                       FI_ATOMIC | (fetches ? FI_READ : FI_WRITE),
                       flags,
                       message.addr,
                       message.context,
                       message.data,
                       0,
                       silent};
    return start(endpoint, details, deferral, [buffers, targets](Endpoint &from, const Call &now) {
        const auto [peer, operation] = resolve_call(from, now);
        return from.engine->atomic(peer, operation, buffers, targets.all());
    });
}

int query_atomic(fid_domain * /*domain*/, fi_datatype type, fi_op op, fi_atomic_attr *attributes,
                 uint64_t flags) noexcept {
    if (flags == FI_TAGGED)
        return -FI_EOPNOTSUPP;
    if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
        return -FI_EBADFLAGS;
    const size_t element = element_size(flags == 0                 ? Form::plain
                                        : flags == FI_FETCH_ATOMIC ? Form::fetch
                                                                   : Form::compare,
                                        type, op);
    if (element == 0)
        return -FI_EOPNOTSUPP;
    if (attributes != nullptr)
        *attributes = {psm::max_atomic_bytes / element, element};
    return 0;
}

void install_atomic_ops(fid_ep &endpoint) noexcept {
    endpoint.atomic = &atomic_ops;
}

} // namespace softhfi::ofi
