#pragma once

#include "tests/support/endpoint.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

namespace softhfi::test {

constexpr uint64_t one_sided_caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV | FI_RMA | FI_ATOMIC;
constexpr uint64_t remote_access = FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t delivered = FI_COMPLETION | FI_DELIVERY_COMPLETE; // for Message::flags

// Registers memory under a new key, one that needs all 64 bits.
Owned<fid_mr> expose(const Messenger &owner, std::span<const iovec> memory,
                     uint64_t access = remote_access, uint64_t flags = 0);
Owned<fid_mr> expose(const Messenger &owner, void *memory, size_t size,
                     uint64_t access = remote_access);

// Somewhere in another endpoint's memory.
struct Place {
    Name owner;
    uint64_t key = 0;
    uint64_t offset = 0;
};

// A registered Buffer.
struct RegisteredBuffer {
    RegisteredBuffer(const Endpoint &owner, size_t size, uint64_t access = remote_access,
                     size_t pieces = 1)
        : buffer(size, pieces), mr(expose(owner, {buffer.iov(), pieces}, access)),
          start{owner, fi_mr_key(mr)} {}

    [[nodiscard]] Place at(uint64_t offset) const { return {start.owner, start.key, offset}; }

    Buffer buffer;
    Owned<fid_mr> mr;
    Place start;
};

// These post through fi_writemsg, fi_readmsg and fi_fetch_atomic.
Operation &write_to(const Messenger &from, const Place &place, const Message &message,
                    Where where = Where());
Operation &read_from(const Messenger &into, const Place &place, size_t size, size_t pieces = 1,
                     Where where = Where());
Operation &fetch_add(const Messenger &from, const Place &place, uint64_t addend,
                     Where where = Where());
// Waits for a fetch_add, and gives the value that it found.
uint64_t fetched(const Operation &operation, Where where = Where());

} // namespace softhfi::test
