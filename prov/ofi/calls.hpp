#pragma once

#include "prov/ofi/endpoint.hpp"
#include "prov/ofi/limits.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

// What the message, RMA, atomic and collective calls have in common. A short call such as fi_write
// fills in the message of its long form, fi_writemsg, and every long form ends in start().
namespace softhfi::ofi {

// What an operation waits for, if it is deferred work.
struct Deferral {
    Counter *trigger;
    uint64_t threshold;
    const void *name;
    Counter *completion; // counts it in place of the endpoint's own counter
};

// A copy of one call's arguments, since a triggered operation starts after its call has returned.
struct Call {
    Endpoint::Role role;
    uint64_t kind; // the flags of its completion
    uint64_t flags;
    fi_addr_t address;
    void *context;
    uint64_t data = 0;
    uint64_t tag = 0;
    bool silent = false;             // an inject call, which never has a completion
    const psm::Sink *sink = nullptr; // null: the endpoint's own
};

// Throws if the buffer exceeds iov_limit or max_msg_size or, with FI_INJECT, inject_size.
IoList buffer_of(const iovec *pieces, size_t count, uint64_t flags);
void check_flags(uint64_t flags, uint64_t known);

// A copy of a call's remote ranges, whose lengths it gives in units of `element` bytes.
class TargetList {
public:
    template <class Range>
    TargetList(const Range *ranges, size_t count, size_t Range::*length, size_t element)
        : count_(count) {
        require(count <= psm::max_targets && (ranges != nullptr || count == 0), FI_EINVAL,
                "an operation has at most 4 remote ranges");
        for (size_t i = 0; i < count; ++i) {
            require(ranges[i].*length <= max_message_bytes, FI_EMSGSIZE,
                    "a remote range is larger than max_msg_size");
            targets_[i] = {ranges[i].addr, ranges[i].*length * element, ranges[i].key};
        }
    }

    [[nodiscard]] psm::Targets all() const noexcept { return {targets_.data(), count_}; }
    [[nodiscard]] size_t size() const noexcept { return psm::am::total_size(all()); }

private:
    size_t count_;
    std::array<psm::Target, psm::max_targets> targets_{};
};

// Finds the peer of a transmit call, and translates the call into a psm::Operation.
std::pair<psm::Peer &, psm::Operation> resolve_call(Endpoint &endpoint, const Call &call);
const psm::Sink &sink_of(const Endpoint &endpoint, const Call &call);

using Step = std::function<int(Endpoint &, const Call &)>;
int defer(Endpoint &endpoint, Call call, const Deferral *deferral, Step step);

// Runs step(endpoint, call) inside the gate: now, or when its counter reaches its threshold.
ssize_t start(Endpoint &endpoint, const Call &call, const Deferral *deferral, auto &&step) {
    const GateLock lock(endpoint.domain->gate);
    if (deferral == nullptr && (call.flags & FI_TRIGGER) == 0) [[likely]]
        return step(endpoint, call);
    return defer(endpoint, call, deferral, step);
}

// The long forms of the calls. They throw an Error to fail.
ssize_t send_message(Endpoint &endpoint, const fi_msg_tagged &message, uint64_t kind,
                     uint64_t flags, const Deferral *deferral = nullptr, bool silent = false);
ssize_t receive_message(Endpoint &endpoint, const fi_msg_tagged &message, uint64_t kind,
                        uint64_t flags, const Deferral *deferral = nullptr);
ssize_t post_rma(Endpoint &endpoint, const fi_msg_rma &message, Endpoint::Role role, uint64_t flags,
                 const Deferral *deferral = nullptr, bool silent = false);

enum class Form : uint8_t { plain, fetch, compare };

struct AtomicCall {
    const fi_msg_atomic &message;
    Form form = Form::plain;
    fi_msg_fetch result{};
    fi_msg_compare compare{};
};
ssize_t post_atomic(Endpoint &endpoint, const AtomicCall &call, uint64_t flags,
                    const Deferral *deferral = nullptr, bool silent = false);

inline fi_msg_tagged as_tagged(const fi_msg &message) noexcept {
    return {.msg_iov = message.msg_iov,
            .iov_count = message.iov_count,
            .addr = message.addr,
            .context = message.context,
            .data = message.data};
}

void install_cm_ops(fid_ep &endpoint) noexcept;
void install_message_ops(fid_ep &endpoint, Locking locking) noexcept;
void install_rma_ops(fid_ep &endpoint) noexcept;
void install_atomic_ops(fid_ep &endpoint) noexcept;
void install_collective_ops(fid_ep &endpoint) noexcept;

int query_atomic(fid_domain *domain, fi_datatype type, fi_op op, fi_atomic_attr *attributes,
                 uint64_t flags) noexcept;
int query_collective(fid_domain *domain, fi_collective_op kind, fi_collective_attr *attributes,
                     uint64_t flags) noexcept;
int join_group(fid_ep *ep, const void *address, uint64_t flags, fid_mc **group,
               void *context) noexcept;
void control_work(Domain &domain, int command, void *argument);

} // namespace softhfi::ofi
