#include "prov/clients/verbs/work_batch.hpp"

#include "prov/clients/verbs/queue_pair.hpp"

namespace softhfi::verbs {
namespace {

// The flag of each operation that we have is the bit that its opcode numbers.
constexpr uint64_t datagram_operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr uint64_t reliable_operations = (uint64_t{IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD} << 1) - 1;

} // namespace

WorkBatch::WorkBatch(QueuePair &pair, uint64_t operations) : pair_(pair), operations_(operations) {
    require((operations & ~(pair.is_reliable() ? reliable_operations : datagram_operations)) == 0,
            EOPNOTSUPP, "the queue pair cannot do all of send_ops_flags");
    pair.wr_start = [](ibv_qp_ex *of_pair) {
        WorkBatch &batch = of(of_pair);
        batch.building_.lock();
        batch.count_ = 0;
        batch.error_ = 0;
    };
    pair.wr_complete = [](ibv_qp_ex *of_pair) { return of(of_pair).complete(); };
    pair.wr_abort = [](ibv_qp_ex *of_pair) { of(of_pair).building_.unlock(); };
    offer_operations(pair);
    offer_setters(pair);
}

WorkBatch &WorkBatch::of(ibv_qp_ex *pair) noexcept {
    return *static_cast<QueuePair *>(pair)->batch;
}

void WorkBatch::change_last(auto &&change) noexcept {
    if (error_ != 0)
        return;
    try {
        require(count_ > 0, EINVAL, "a setter has come before any operation");
        change(entries_[count_ - 1]);
    } catch (const std::exception &failure) {
        error_ = errno_of(failure);
    }
}

ibv_send_wr &WorkBatch::add(ibv_wr_opcode opcode) noexcept {
    try {
        require(opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD && (operations_ >> opcode & 1) != 0,
                EOPNOTSUPP, "the operation is not among the queue pair's send_ops_flags");
        require(count_ < limits::queue_depth, ENOMEM, "the batch is longer than any send queue");
        if (count_ == entries_.size())
            entries_.emplace_back();
        return entries_[count_++].request = {.wr_id = pair_.wr_id,
                                             .opcode = opcode,
                                             .send_flags = pair_.wr_flags & ~IBV_SEND_INLINE};
    } catch (const std::exception &failure) {
        error_ = error_ != 0 ? error_ : errno_of(failure);
        return ignored_;
    }
}

ibv_send_wr &WorkBatch::add_remote(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) noexcept {
    ibv_send_wr &request = add(opcode);
    request.wr.rdma = {address, rkey};
    return request;
}

void WorkBatch::set_list(size_t count, const ibv_sge *list) noexcept {
    change_last([&](Entry &entry) {
        require(count <= limits::sges, EINVAL, "the request has more entries than max_send_sge");
        entry.list.assign(list, list + count);
        entry.request.sg_list = entry.list.data();
        entry.request.num_sge = static_cast<int>(count);
    });
}

void WorkBatch::set_inline_data(size_t count, const ibv_data_buf *parts) noexcept {
    change_last([&](Entry &entry) {
        std::vector<std::byte> &data = entry.inline_data;
        data.clear();
        for (const auto &[start, length] : std::span(parts, count)) {
            require(length <= limits::inline_bytes - data.size(), EINVAL,
                    "the request is longer than max_inline_data");
            const auto *const bytes = static_cast<const std::byte *>(start);
            data.insert(data.end(), bytes, bytes + length);
        }
        const ibv_sge whole{reinterpret_cast<uintptr_t>(data.data()),
                            static_cast<uint32_t>(data.size())};
        entry.request.send_flags |= IBV_SEND_INLINE;
        set_list(1, &whole);
    });
}

int WorkBatch::complete() {
    const std::lock_guard held(building_, std::adopt_lock);
    if (error_ != 0)
        return error_;
    return verb(
        pair_.qp_base.context,
        [&](Context &) {
            for (size_t i = 0; i < count_; ++i)
                pair_.check_send(entries_[i].request, i);
            for (size_t i = 0; i < count_; ++i)
                pair_.requester.queue.push(entries_[i].request);
            pair_.start_sends();
        },
        posting_verb);
}

void WorkBatch::offer_operations(ibv_qp_ex &calls) noexcept {
    using Pair = ibv_qp_ex *;
    calls.wr_send = [](Pair pair) { of(pair).add(IBV_WR_SEND); };
    calls.wr_send_imm = [](Pair pair, __be32 immediate) {
        of(pair).add(IBV_WR_SEND_WITH_IMM).imm_data = immediate;
    };
    calls.wr_rdma_read = [](Pair pair, uint32_t rkey, uint64_t address) {
        of(pair).add_remote(IBV_WR_RDMA_READ, rkey, address);
    };
    calls.wr_rdma_write = [](Pair pair, uint32_t rkey, uint64_t address) {
        of(pair).add_remote(IBV_WR_RDMA_WRITE, rkey, address);
    };
    calls.wr_rdma_write_imm = [](Pair pair, uint32_t rkey, uint64_t address, __be32 immediate) {
        of(pair).add_remote(IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).imm_data = immediate;
    };
    calls.wr_atomic_cmp_swp = [](Pair pair, uint32_t rkey, uint64_t address, uint64_t compare,
                                 uint64_t swap) {
        of(pair).add(IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, compare, swap, rkey};
    };
    calls.wr_atomic_fetch_add = [](Pair pair, uint32_t rkey, uint64_t address, uint64_t term) {
        of(pair).add(IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, term, 0, rkey};
    };
    // libibverbs calls through the table unchecked, so what is not offered fails the batch.
    const auto not_offered = [](Pair pair, auto...) { of(pair).add(IBV_WR_DRIVER1); };
    calls.wr_bind_mw = not_offered;
    calls.wr_local_inv = calls.wr_send_inv = calls.wr_set_xrc_srqn = not_offered;
    calls.wr_send_tso = not_offered;
    [&](auto &table) { // Older headers lack these.
        if constexpr (requires { table.wr_atomic_write; })
            table.wr_atomic_write = not_offered;
        if constexpr (requires { table.wr_flush; })
            table.wr_flush = not_offered;
    }(calls);
}

void WorkBatch::offer_setters(ibv_qp_ex &calls) noexcept {
    using Pair = ibv_qp_ex *;
    calls.wr_set_ud_addr = [](Pair pair, ibv_ah *handle, uint32_t qpn, uint32_t qkey) {
        of(pair).change_last([&](Entry &entry) { entry.request.wr.ud = {handle, qpn, qkey}; });
    };
    calls.wr_set_sge = [](Pair pair, uint32_t lkey, uint64_t address, uint32_t length) {
        const ibv_sge entry{address, length, lkey};
        of(pair).set_list(1, &entry);
    };
    calls.wr_set_sge_list = [](Pair pair, size_t count, const ibv_sge *list) {
        of(pair).set_list(count, list);
    };
    calls.wr_set_inline_data = [](Pair pair, void *start, size_t length) {
        const ibv_data_buf part{start, length};
        of(pair).set_inline_data(1, &part);
    };
    calls.wr_set_inline_data_list = [](Pair pair, size_t count, const ibv_data_buf *parts) {
        of(pair).set_inline_data(count, parts);
    };
}

} // namespace softhfi::verbs
