// Sends, writes, reads and atomic operations that succeed.
#include "tests/prov/clients/rules/side.hpp"

#include <algorithm>

namespace softhfi::rules {
namespace {

constexpr Options roomy{.memory = 1 << 20};
constexpr uint32_t immediate = 0xfeed'f00d;

// The data is at the offset, and the bytes on either side of it are as they were.
bool holds_just(const Side &side, size_t offset, const Bytes &data) {
    return side.get(offset, data.size()) == data && side.memory[offset - 1] == 0 &&
           side.memory[offset + data.size()] == 0;
}

RULE(a_send_fills_the_next_receive) {
    auto [a, b] = Pair(roomy);
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM})
        for (const uint32_t size : sizes) {
            const Bytes data = pattern(size, size + opcode);
            a.put(3, data);
            b.put(0, Bytes(size + 16));
            b.receive({b.part(5, size + 100)}, size + 1);
            a.post({opcode, {a.part(3, size)}, {}, size + 2, IBV_SEND_SIGNALED, immediate});
            const ibv_wc arrival = b.received();
            expect(holds_just(b, 5, data), "the receive holds what was sent");
            expect_eq(arrival.wr_id, size + 1);
            expect_eq(arrival.opcode, IBV_WC_RECV);
            expect_eq(arrival.byte_len, size);
            expect_eq(arrival.qp_num, b.qp->qp_num);
            expect_eq((arrival.wc_flags & IBV_WC_WITH_IMM) != 0, opcode == IBV_WR_SEND_WITH_IMM);
            if (opcode == IBV_WR_SEND_WITH_IMM)
                expect_eq(arrival.imm_data, immediate);
            const ibv_wc departure = a.sent();
            expect_eq(departure.wr_id, size + 2);
            expect_eq(departure.opcode, IBV_WC_SEND);
            expect_eq(departure.qp_num, a.qp->qp_num);
        }
}

RULE(a_write_takes_no_receive) {
    auto [a, b] = Pair(roomy);
    b.receive({});
    for (const uint32_t size : sizes) {
        const Bytes data = pattern(size, size);
        a.put(3, data);
        a.post({IBV_WR_RDMA_WRITE, {a.part(3, size)}, b.remote(5)});
        expect_eq(a.sent().opcode, IBV_WC_RDMA_WRITE);
        expect(holds_just(b, 5, data), "the target holds what was written");
    }
    b.expect_no_completion();
}

RULE(a_write_with_immediate_data_takes_a_receive_and_leaves_its_buffer_alone) {
    auto [a, b] = Pair(roomy);
    for (const uint32_t size : sizes) {
        const Bytes data = pattern(size, size);
        a.put(0, data);
        b.receive({b.part(0, 4)}, size);
        a.post({.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                .list = {a.part(0, size)},
                .remote = b.remote(5),
                .immediate = immediate + size});
        const ibv_wc arrival = b.received();
        expect(holds_just(b, 5, data) && b.get(0, 4) == Bytes(4), "only the target has changed");
        expect_eq(arrival.wr_id, size);
        expect_eq(arrival.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
        expect_eq(arrival.byte_len, size);
        expect_eq(arrival.imm_data, immediate + size);
        expect((arrival.wc_flags & IBV_WC_WITH_IMM) != 0, "the immediate data is flagged");
        expect_eq(a.sent().opcode, IBV_WC_RDMA_WRITE);
    }
}

RULE(a_read_has_its_data_when_it_completes) {
    auto [a, b] = Pair(roomy);
    for (const uint32_t size : sizes) {
        const Bytes data = pattern(size, size);
        b.put(3, data);
        a.post({IBV_WR_RDMA_READ, {a.part(5, size)}, b.remote(3)});
        const ibv_wc completion = a.sent();
        expect(holds_just(a, 5, data), "the buffer holds what was read");
        expect_eq(completion.opcode, IBV_WC_RDMA_READ);
        expect_eq(completion.byte_len, size);
    }
    b.expect_no_completion();
}

RULE(a_request_of_no_bytes_needs_no_list_and_no_key) {
    auto [a, b] = Pair();
    b.receive({});
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
        a.post({opcode});
        a.sent();
    }
    expect_eq(b.received().byte_len, 0);
}

Bytes gathered(const List &list) {
    Bytes all;
    for (const ibv_sge &entry : list)
        std::copy_n(reinterpret_cast<const uint8_t *>(entry.addr), entry.length,
                    std::back_inserter(all));
    return all;
}

// The entries go backwards through memory, and the last is shorter than a word.
RULE(lists_gather_and_scatter_in_their_own_order) {
    for (const uint32_t n : {10, 1000, 9000}) {
        auto [a, b] = Pair();
        a.put(0, pattern(a.memory.size(), n));
        const List from{a.part(40'000, n), a.part(20'001, 2 * n), a.part(7, 3)};
        const Bytes data = gathered(from);

        const List into{b.part(60'000, 1), b.part(30'000, 2 * n + 7), b.part(100, n - 10),
                        b.part(0, 5)};
        b.receive(into);
        a.post({IBV_WR_SEND, from});
        expect_eq(b.received().byte_len, 3 * n + 3);
        expect(gathered(into) == data, "the send is scattered");
        a.sent();

        a.post({IBV_WR_RDMA_WRITE, from, b.remote(1)});
        a.sent();
        expect(b.get(1, data.size()) == data, "the write is gathered");

        a.put(0, Bytes(a.memory.size()));
        a.post({IBV_WR_RDMA_READ, from, b.remote(1)});
        a.sent();
        expect(gathered(from) == data, "the read is scattered");
    }
}

// The send waits for its receive, and the write behind it, long after their buffer has changed.
RULE(inline_data_is_copied_at_once_and_needs_no_key) {
    for (const uint32_t size : {2, 256}) {
        auto [a, b] = Pair();
        const Bytes data = pattern(size, size);
        Bytes buffer = data;
        const auto start = reinterpret_cast<uintptr_t>(buffer.data());
        const List list{{start, 1}, {start + 1, size - 1}};
        a.post({IBV_WR_SEND, list, {}, 1, IBV_SEND_INLINE});
        a.post({IBV_WR_RDMA_WRITE, list, b.remote(1000), 2, IBV_SEND_INLINE | IBV_SEND_SIGNALED});
        std::ranges::fill(buffer, 0);
        b.receive({b.part(1, size)});
        expect_eq(a.sent().wr_id, 2);
        b.received();
        expect(holds_just(b, 1, data) && holds_just(b, 1000, data), "both have the old data");
    }
}

RULE(atomic_operations_return_the_old_value) {
    auto [a, b] = Pair();
    const auto apply = [&, &a = a, &b = b](ibv_wr_opcode opcode, uint64_t first, uint64_t swap) {
        a.post({.opcode = opcode,
                .list = {a.part(0, 8)},
                .remote = b.remote(16),
                .compare_add = first,
                .swap = swap});
        expect_eq(a.sent().opcode,
                  opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
        return a.word(0);
    };
    b.word(16) = 0xffff'ffff;
    expect_eq(apply(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), 0xffff'ffff);
    expect_eq(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 1, 7), 0x1'0000'0001);
    expect_eq(apply(IBV_WR_ATOMIC_CMP_AND_SWP, 0x1'0000'0001, 9), 0x1'0000'0001);
    expect_eq(apply(IBV_WR_ATOMIC_FETCH_AND_ADD, UINT64_MAX, 0), 9);
    expect_eq(b.word(16), 8);
}

RULE(more_atomic_operations_than_may_be_in_flight_each_take_effect_once) {
    constexpr size_t count = 100;
    auto [a, b] = Pair({.depth = count});
    for (size_t i = 0; i < count; ++i)
        a.post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                .list = {a.part(8 * i, 8)},
                .remote = b.remote(),
                .id = i,
                .compare_add = 1});
    for (size_t i = 0; i < count; ++i) {
        expect_eq(a.sent().wr_id, i);
        expect_eq(a.word(8 * i), i);
    }
    expect_eq(b.word(0), count);
}

RULE(a_fenced_request_sends_what_an_earlier_read_has_fetched) {
    for (const uint32_t size : short_and_long) {
        auto [a, b] = Pair();
        const Bytes data = pattern(size, size);
        b.put(0, data);
        a.post({IBV_WR_RDMA_READ, {a.part(0, size)}, b.remote(), 1, 0});
        a.post({.opcode = IBV_WR_RDMA_WRITE,
                .list = {a.part(0, size)},
                .remote = b.remote(30'000),
                .flags = IBV_SEND_FENCE | IBV_SEND_SIGNALED});
        a.sent();
        expect(holds_just(b, 30'000, data), "the write has waited for the read");
    }
}

RULE(short_requests_do_not_overtake_long_ones) {
    auto [a, b] = Pair(roomy);
    constexpr uint32_t size = 200'000;
    const Bytes data = pattern(size + 8, 1);
    Bytes expected(data.begin(), data.begin() + size);
    std::copy_n(&data[size], 8, &expected[1000]);
    a.put(0, data);
    b.receive({});
    a.post({IBV_WR_RDMA_WRITE, {a.part(0, size)}, b.remote(), 0});
    a.post({IBV_WR_RDMA_WRITE, {a.part(size, 8)}, b.remote(1000), 1});
    a.post({IBV_WR_SEND, {}, {}, 2});
    a.post({IBV_WR_RDMA_READ, {a.part(500'000, size)}, b.remote(), 3});
    b.received();
    expect(b.get(0, size) == expected, "both writes are in place before the send arrives");
    for (uint64_t id = 0; id < 4; ++id)
        expect_eq(a.sent().wr_id, id);
    expect(a.get(500'000, size) == expected, "the read sees both writes");
}

RULE(many_messages_cross_in_order) {
    constexpr uint32_t count = 60, room = 12'000;
    const auto size_of = [](uint32_t i) { return i * 7919 % room; };
    auto [a, b] = Pair({.depth = count, .memory = 2 * count * room});
    for (uint32_t i = 0; i < count; ++i)
        for (Side *side : {&a, &b}) {
            side->put(i * room, pattern(size_of(i), i));
            side->receive({side->part((count + i) * room, room)}, i);
            side->post({IBV_WR_SEND, {side->part(i * room, size_of(i))}, {}, i});
        }
    for (uint32_t i = 0; i < count; ++i)
        for (const Side *side : {&a, &b}) {
            expect_eq(side->received().byte_len, size_of(i));
            expect(side->get((count + i) * room, size_of(i)) == pattern(size_of(i), i),
                   "each message is whole");
            expect_eq(side->sent().wr_id, i);
        }
}

RULE(only_signalled_requests_complete_unless_the_queue_pair_signals_all) {
    for (const bool signals_all : {false, true}) {
        auto [a, b] = Pair({.signals_all = signals_all});
        for (uint64_t id = 0; id < 4; ++id)
            a.post({IBV_WR_RDMA_WRITE,
                    {a.part(0, 8)},
                    b.remote(),
                    id,
                    id == 3 ? unsigned{IBV_SEND_SIGNALED} : 0U});
        for (uint64_t id = signals_all ? 0 : 3; id < 4; ++id)
            expect_eq(a.sent().wr_id, id);
        a.expect_no_completion();
    }
}

RULE(a_region_may_have_an_address_of_its_own) {
    auto [a, b] = Pair({.uses_gid = true});
    // The address must have the same place in its page as the memory has.
    const uint64_t iova = 0x7000'0000 + b.remote().address % 4096;
    const Owned<ibv_mr> region =
        own(ibv_reg_mr_iova(b.pd.get(), b.memory.data(), 1000, iova, full_access));
    a.put(0, pattern(100, 1));
    a.post({IBV_WR_RDMA_WRITE, {a.part(0, 100)}, {iova + 900, region->rkey}});
    a.sent();
    expect(holds_just(b, 900, pattern(100, 1)), "the write counts from that address");
}

} // namespace
} // namespace softhfi::rules
