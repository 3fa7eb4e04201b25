#include "prov/ofi/calls.hpp"
#include "prov/ofi/limits.hpp"

namespace softhfi::ofi {
namespace {

template <Endpoint::Role Role>
ssize_t access_vector(fid_ep *ep, const iovec *pieces, size_t count, fi_addr_t peer, uint64_t at,
                      uint64_t key, void *context, uint64_t data = 0, uint64_t flags = 0) noexcept {
    auto &endpoint = owner<Endpoint>(ep);
    return guarded([&] {
        const bool silent = (flags & FI_INJECT) != 0;
        const fi_rma_iov target{at, buffer_of(pieces, count, 0).size(), key};
        const uint64_t defaults =
            Role == Endpoint::read ? endpoint.tx_flags & ~FI_INJECT : endpoint.tx_flags;
        return post_rma(endpoint, {pieces, nullptr, count, peer, &target, 1, context, data}, Role,
                        silent ? flags : flags | defaults, nullptr, silent);
    });
}

template <Endpoint::Role Role>
ssize_t access_buffer(fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer, uint64_t at,
                      uint64_t key, void *context, uint64_t data = 0, uint64_t flags = 0) noexcept {
    const iovec piece{const_cast<void *>(buffer), size};
    return access_vector<Role>(ep, &piece, 1, peer, at, key, context, data, flags);
}

template <Endpoint::Role Role>
ssize_t access_message(fid_ep *ep, const fi_msg_rma *message, uint64_t flags) noexcept {
    return guarded([&] { return post_rma(owner<Endpoint>(ep), *message, Role, flags); });
}

constexpr Endpoint::Role reading = Endpoint::read, writing = Endpoint::write;

constinit fi_ops_rma rma_ops{
    .size = sizeof(fi_ops_rma),
    .read =
        [](fid_ep *ep, void *buffer, size_t size, void *, fi_addr_t peer, uint64_t at, uint64_t key,
           void *context) {
            return access_buffer<reading>(ep, buffer, size, peer, at, key, context);
        },
    .readv =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t peer, uint64_t at,
           uint64_t key, void *context) {
            return access_vector<reading>(ep, pieces, count, peer, at, key, context);
        },
    .readmsg = access_message<reading>,
    .write =
        [](fid_ep *ep, const void *buffer, size_t size, void *, fi_addr_t peer, uint64_t at,
           uint64_t key, void *context) {
            return access_buffer<writing>(ep, buffer, size, peer, at, key, context);
        },
    .writev =
        [](fid_ep *ep, const iovec *pieces, void **, size_t count, fi_addr_t peer, uint64_t at,
           uint64_t key, void *context) {
            return access_vector<writing>(ep, pieces, count, peer, at, key, context);
        },
    .writemsg = access_message<writing>,
    .inject =
        [](fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer, uint64_t at, uint64_t key) {
            return access_buffer<writing>(ep, buffer, size, peer, at, key, nullptr, 0, FI_INJECT);
        },
    .writedata =
        [](fid_ep *ep, const void *buffer, size_t size, void *, uint64_t data, fi_addr_t peer,
           uint64_t at, uint64_t key, void *context) {
            return access_buffer<writing>(ep, buffer, size, peer, at, key, context, data,
                                          FI_REMOTE_CQ_DATA);
        },
    .injectdata =
        [](fid_ep *ep, const void *buffer, size_t size, uint64_t data, fi_addr_t peer, uint64_t at,
           uint64_t key) {
            return access_buffer<writing>(ep, buffer, size, peer, at, key, nullptr, data,
                                          FI_INJECT | FI_REMOTE_CQ_DATA);
        },
};

} // namespace

ssize_t post_rma(Endpoint &endpoint, const fi_msg_rma &message, Endpoint::Role role, uint64_t flags,
                 const Deferral *deferral, bool silent) {
    check_flags(flags, tx_op_flags | FI_REMOTE_CQ_DATA | FI_FENCE);
    if (role == reading)
        flags &= ~(FI_INJECT | FI_REMOTE_CQ_DATA);
    const IoList buffer = buffer_of(message.msg_iov, message.iov_count, flags);
    const TargetList targets(message.rma_iov, message.rma_iov_count, &fi_rma_iov::len, 1);
    require(targets.size() == buffer.size(), FI_EINVAL,
            "the local and remote buffers differ in length");

    const Call call{role,
                    FI_RMA | (role == reading ? FI_READ : FI_WRITE),
                    flags,
                    message.addr,
                    message.context,
                    message.data,
                    0,
                    silent};
    return start(endpoint, call, deferral, [buffer, targets](Endpoint &from, const Call &now) {
        const auto [peer, operation] = resolve_call(from, now);
        psm::Engine &engine = *from.engine;
        return now.role == reading ? engine.read(peer, operation, buffer, targets.all())
                                   : engine.write(peer, operation, buffer, targets.all());
    });
}

void install_rma_ops(fid_ep &endpoint) noexcept {
    endpoint.rma = &rma_ops;
}

} // namespace softhfi::ofi
