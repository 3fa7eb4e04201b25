#include "tests/support/one_sided.hpp"

#include <atomic>
#include <cstring>

namespace softhfi::test {

Owned<fid_mr> expose(const Messenger &owner, std::span<const iovec> memory, uint64_t access,
                     uint64_t flags) {
    static std::atomic<uint64_t> next_key = 0xabcd'0000'0000'0000;
    const uint64_t key = next_key += uint64_t{1} << 32;
    Owned<fid_mr> mr;
    ok(fi_mr_regv(owner.domain().domain, memory.data(), memory.size(), access, 0, key, flags,
                  mr.out(), nullptr));
    require_eq(fi_mr_key(mr), key);
    return mr;
}

Owned<fid_mr> expose(const Messenger &owner, void *memory, size_t size, uint64_t access) {
    const iovec whole{memory, size};
    return expose(owner, {&whole, 1}, access);
}

Operation &write_to(const Messenger &from, const Place &place, const Message &message,
                    Where where) {
    Operation &operation = from.prepare(message);
    const fi_rma_iov remote{place.offset, message.size, place.key};
    const fi_msg_rma msg{operation.buffer.iov(),
                         nullptr,
                         message.pieces,
                         from.address_of(place.owner),
                         &remote,
                         1,
                         &operation,
                         message.data.value_or(0)};
    const uint64_t flags = message.flags | (message.data ? FI_REMOTE_CQ_DATA : 0);
    post([&] { return fi_writemsg(from.ep(), &msg, flags); }, where);
    return operation;
}

Operation &read_from(const Messenger &into, const Place &place, size_t size, size_t pieces,
                     Where where) {
    Operation &operation = into.queue().new_operation(size, pieces);
    const fi_rma_iov remote{place.offset, size, place.key};
    const fi_msg_rma msg{operation.buffer.iov(),
                         nullptr,
                         pieces,
                         into.address_of(place.owner),
                         &remote,
                         1,
                         &operation,
                         0};
    post([&] { return fi_readmsg(into.ep(), &msg, FI_COMPLETION); }, where);
    return operation;
}

Operation &fetch_add(const Messenger &from, const Place &place, uint64_t addend, Where where) {
    Operation &operation = from.queue().new_operation(2 * sizeof addend);
    uint8_t *const result = operation.buffer.data();
    uint8_t *const operand = result + sizeof addend;
    std::memcpy(operand, &addend, sizeof addend);
    post(
        [&] {
            return fi_fetch_atomic(from.ep(), operand, 1, nullptr, result, nullptr,
                                   from.address_of(place.owner), place.offset, place.key, FI_UINT64,
                                   FI_SUM, &operation);
        },
        where);
    return operation;
}

uint64_t fetched(const Operation &operation, Where where) {
    operation.succeeds(where);
    uint64_t value = 0;
    std::memcpy(&value, operation.buffer.data(), sizeof value);
    return value;
}

} // namespace softhfi::test
