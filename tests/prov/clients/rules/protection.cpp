// Wrong keys, ranges, permissions and protection domains, and receives that cannot take a message.
#include "tests/prov/clients/rules/side.hpp"

#include <sys/mman.h>

namespace softhfi::rules {
namespace {

struct Access {
    ibv_wr_opcode opcode;
    uint32_t size;
    unsigned permission;
};

constexpr std::array<Access, 6> accesses{{
    {IBV_WR_RDMA_WRITE, 64, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_WRITE, 20'000, IBV_ACCESS_REMOTE_WRITE},
    {IBV_WR_RDMA_READ, 64, IBV_ACCESS_REMOTE_READ},
    {IBV_WR_RDMA_READ, 20'000, IBV_ACCESS_REMOTE_READ},
    {IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_ACCESS_REMOTE_ATOMIC},
    {IBV_WR_ATOMIC_CMP_AND_SWP, 8, IBV_ACCESS_REMOTE_ATOMIC},
}};

// The request is not signalled, since a failure completes in any case. Both ends fail with it.
void expect_refused(Pair &pair, const Access &access, Remote remote, ibv_wc_status status,
                    Where where = Where::current()) {
    auto &[a, b] = pair;
    const Bytes data = pattern(access.size, 1);
    a.put(0, data);
    b.receive({}, 5);
    a.post({.opcode = access.opcode,
            .list = {a.part(0, access.size)},
            .remote = remote,
            .id = 7,
            .flags = 0,
            .compare_add = access.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? 1U : 0U,
            .swap = 1});
    const ibv_wc completion = a.sent(status, where);
    expect_eq(completion.wr_id, 7, where);
    expect_eq(completion.qp_num, a.qp->qp_num, where);
    a.await_state(IBV_QPS_ERR, where);
    expect_eq(b.received(IBV_WC_WR_FLUSH_ERR, where).wr_id, 5, where);
    expect_eq(b.state(), IBV_QPS_ERR, where);
    expect(b.is_untouched() && a.get(0, access.size) == data, "no memory has changed", where);
    const ibv_event_type event =
        status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
    // ibv_get_async_event(3) has these events for the target, but Soft-RoCE raises neither.
    b.expect_event(unless_soft_roce<std::optional<ibv_event_type>>(event, {}), where);
}

RULE(a_wrong_remote_key) {
    for (const Access &access : accesses) {
        Pair pair;
        const auto [address, key] = pair.b.remote();
        expect_refused(pair, access, {address, key ^ 1}, IBV_WC_REM_ACCESS_ERR);
    }
}

RULE(the_key_of_a_region_that_has_gone) {
    for (const Access &access : accesses) {
        Pair pair;
        const uint32_t key = pair.b.register_again(full_access)->rkey;
        const Owned<ibv_mr> successor = pair.b.register_again(full_access);
        expect_refused(pair, access, {pair.b.remote().address, key}, IBV_WC_REM_ACCESS_ERR);
    }
}

RULE(a_remote_range_that_leaves_its_region) {
    for (const Access &access : accesses)
        for (const size_t start : {0, 8}) { // It ends a byte late, or begins a byte early.
            Pair pair;
            Side &b = pair.b;
            const Owned<ibv_mr> region = own(ibv_reg_mr(b.pd.get(), &b.memory[start == 0 ? 0 : 9],
                                                        access.size - 1, full_access));
            expect_refused(pair, access, {b.remote(start).address, region->rkey},
                           IBV_WC_REM_ACCESS_ERR);
        }
}

RULE(a_region_without_the_remote_permission) {
    for (const Access &access : accesses) {
        Pair pair;
        const Owned<ibv_mr> region = pair.b.register_again(full_access & ~access.permission);
        expect_refused(pair, access, {pair.b.remote().address, region->rkey},
                       IBV_WC_REM_ACCESS_ERR);
    }
}

RULE(a_remote_region_of_another_domain) {
    for (const Access &access : accesses) {
        Pair pair;
        Side &b = pair.b;
        const Owned<ibv_pd> domain = own(ibv_alloc_pd(b.context.get()));
        const Owned<ibv_mr> region =
            own(ibv_reg_mr(domain.get(), b.memory.data(), b.memory.size(), full_access));
        expect_refused(pair, access, {b.remote().address, region->rkey}, IBV_WC_REM_ACCESS_ERR);
    }
}

RULE(a_queue_pair_without_the_remote_permission) {
    for (const Access &access : accesses) {
        Pair pair({}, {.access = remote_access & ~access.permission});
        expect_refused(pair, access, pair.b.remote(), IBV_WC_REM_INV_REQ_ERR);
    }
}

RULE(a_queue_pair_without_resources_for_reads_and_atomic_operations) {
    for (const Access &access : accesses) {
        Pair pair({}, {.responder_resources = 0});
        if (access.opcode != IBV_WR_RDMA_WRITE) {
            expect_refused(pair, access, pair.b.remote(), IBV_WC_REM_INV_REQ_ERR);
        } else {
            pair.a.post({access.opcode, {pair.a.part(0, access.size)}, pair.b.remote()});
            pair.a.sent();
        }
    }
}

RULE(a_misaligned_atomic_operation) {
    Pair pair;
    const Remote odd = pair.b.remote(4);
    // An adapter leaves this to the target. Soft-RoCE's library refuses to post it.
    if (on_soft_roce())
        expect_eq(pair.a.try_post({IBV_WR_ATOMIC_CMP_AND_SWP, {pair.a.part(0, 8)}, odd}), EINVAL);
    else
        expect_refused(pair, accesses.back(), odd, IBV_WC_REM_INV_REQ_ERR);
}

// The request before it succeeds, the one after it is flushed, and the peer is unharmed.
void expect_local_fault(Pair &pair, ibv_wr_opcode opcode, ibv_sge entry, ibv_wc_status status,
                        Where where = Where::current()) {
    auto &[a, b] = pair;
    b.receive({b.part(0, 30'000)});
    a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, b.remote(), 1});
    if (on_soft_roce())
        linger(); // It would flush an earlier request that is still on its way.
    a.post({opcode, {entry}, b.remote(), 2});
    a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, b.remote(), 3});
    expect_eq(a.sent(IBV_WC_SUCCESS, where).wr_id, 1, where);
    expect_eq(a.sent(status, where).wr_id, 2, where);
    expect_eq(a.sent(IBV_WC_WR_FLUSH_ERR, where).wr_id, 3, where);
    expect_eq(a.state(), IBV_QPS_ERR, where);
    expect_eq(b.state(), IBV_QPS_RTS, where);
    b.expect_no_completion(where);
}

RULE(a_wrong_local_key) {
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ})
        for (const uint32_t size : short_and_long) {
            Pair pair;
            ibv_sge entry = pair.a.part(0, size);
            entry.lkey ^= 1;
            expect_local_fault(pair, opcode, entry,
                               opcode == IBV_WR_RDMA_READ ? IBV_WC_LOC_PROT_ERR
                                                          : local_key_error());
        }
}

RULE(a_local_range_that_leaves_its_region) {
    for (const uint32_t size : short_and_long) {
        Pair pair;
        expect_local_fault(pair, IBV_WR_SEND, pair.a.part(pair.a.memory.size() - size + 1, size),
                           IBV_WC_LOC_PROT_ERR);
    }
}

RULE(a_local_region_of_another_domain) {
    Pair pair;
    Side &a = pair.a;
    const Owned<ibv_pd> domain = own(ibv_alloc_pd(a.context.get()));
    const Owned<ibv_mr> region = own(ibv_reg_mr(domain.get(), a.memory.data(), 64, full_access));
    expect_local_fault(pair, IBV_WR_SEND, {a.remote().address, 64, region->lkey},
                       local_key_error());
}

RULE(a_read_into_a_region_without_local_write) {
    for (const uint32_t size : short_and_long) {
        Pair pair;
        pair.b.put(8, pattern(size, 1));
        const Owned<ibv_mr> region = pair.a.register_again(0);
        expect_local_fault(pair, IBV_WR_RDMA_READ, {pair.a.remote().address, size, region->lkey},
                           IBV_WC_LOC_PROT_ERR);
        expect(pair.a.is_untouched(), "nothing has been stored");
    }
}

void expect_bad_receive(Pair &pair, uint32_t size, ibv_sge entry, ibv_wc_status local,
                        ibv_wc_status remote, Where where = Where::current()) {
    auto &[a, b] = pair;
    a.put(0, pattern(size, 1));
    b.receive({entry}, 1);
    b.receive({b.part(0, size)}, 2);
    a.post({IBV_WR_SEND, {a.part(0, size)}});
    expect_eq(b.received(local, where).wr_id, 1, where);
    expect_eq(b.received(IBV_WC_WR_FLUSH_ERR, where).wr_id, 2, where);
    a.sent(remote, where);
    a.await_state(IBV_QPS_ERR, where);
    expect_eq(b.state(), IBV_QPS_ERR, where);
    expect_eq(b.memory[size - 1], 0, where);
}

RULE(a_receive_that_is_too_short) {
    for (const uint32_t size : short_and_long) {
        Pair pair;
        expect_bad_receive(pair, size, pair.b.part(0, size - 1), short_receive_error(),
                           unless_soft_roce(IBV_WC_REM_INV_REQ_ERR, IBV_WC_REM_OP_ERR));
    }
}

RULE(a_receive_with_a_wrong_key_or_without_local_write) {
    for (const uint32_t size : short_and_long)
        for (const uint32_t error : {0, 1}) {
            Pair pair;
            const Owned<ibv_mr> region = pair.b.register_again(error == 0 ? 0 : full_access);
            expect_bad_receive(pair, size, {pair.b.remote().address, size, region->lkey ^ error},
                               local_key_error(), IBV_WC_REM_OP_ERR);
        }
}

RULE(registration_checks_its_flags_and_its_memory) {
    const Side side;
    void *const page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const auto try_with = [&](unsigned access) {
        return refusal(ibv_reg_mr(side.pd.get(), page, 4096, access));
    };
    expect_eq(try_with(IBV_ACCESS_REMOTE_READ), 0);
    expect_eq(try_with(IBV_ACCESS_REMOTE_WRITE), EINVAL);
    expect_eq(try_with(IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
    expect_eq(try_with(IBV_ACCESS_LOCAL_WRITE), EFAULT);
    munmap(page, 4096);
    expect_eq(refusal(ibv_reg_mr(side.pd.get(), nullptr, 4096, IBV_ACCESS_REMOTE_READ)), EFAULT);
}

RULE(an_object_that_another_needs_is_not_destroyed) {
    const Side side({.shares_receives = true});
    require(ibv_dealloc_pd(side.pd.get()) == EBUSY, "the domain to stay");
    require(ibv_destroy_cq(side.sends.get()) == EBUSY, "the completion queue to stay");
    require(ibv_destroy_srq(side.srq.get()) == EBUSY, "the shared receive queue to stay");
    require(ibv_destroy_comp_channel(side.channel.get()) == EBUSY, "the channel to stay");
}

} // namespace
} // namespace softhfi::rules
