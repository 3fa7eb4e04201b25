#pragma once

#include "prov/clients/verbs/completion_queue.hpp"

namespace softhfi::verbs {

// A work request as it was posted.
struct SendRequest {
    [[nodiscard]] bool has(ibv_send_flags flag) const noexcept { return (flags & flag) != 0; }
    [[nodiscard]] bool is_atomic() const noexcept {
        return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    }
    [[nodiscard]] bool fetches() const noexcept {
        return opcode == IBV_WR_RDMA_READ || is_atomic();
    }
    [[nodiscard]] bool has_immediate() const noexcept {
        return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    }

    uint64_t id;
    ibv_wr_opcode opcode;
    unsigned flags;
    uint64_t length;
    std::span<const ibv_sge> list; // empty if the data is inline
    const std::byte *inline_data;
    uint32_t immediate;
    uint32_t key; // the rkey, or a datagram's Q_Key
    uint64_t address;
    Operands operands;
    uint32_t remote_qpn;
    ibv_ah_attr path;
    std::vector<Open<fid_mr>> exposed; // while a long request is on its way
};

// A queue pair's send queue. Requests are numbered from its last reset, and complete in order.
class SendQueue {
public:
    SendQueue(const ibv_qp &pair, const ibv_qp_init_attr_ex &attributes);
    SendQueue(const SendQueue &) = delete;
    SendQueue &operator=(const SendQueue &) = delete;
    ~SendQueue() { completions_->forget(released_); }

    // Throws if the request could not be posted after `ahead` others.
    void check(const ibv_send_wr &request, size_t ahead) const;
    void push(const ibv_send_wr &request) noexcept;

    [[nodiscard]] uint64_t posted() const noexcept { return posted_; }
    [[nodiscard]] uint64_t completed() const noexcept { return completed_; }
    SendRequest &operator[](uint64_t number) noexcept {
        return requests_[number & (requests_.size() - 1)];
    }

    // Completes the oldest request. False if the completion queue has overrun.
    [[nodiscard]] bool complete(ibv_wc_status status);
    void clear() noexcept;

    const uint32_t depth, sges, inline_bytes;
    const bool signals_all;

private:
    const ibv_qp &pair_;
    Use<CompletionQueue> completions_;
    std::vector<SendRequest> requests_;
    std::vector<ibv_sge> lists_;
    std::vector<std::byte> inline_data_;
    uint64_t posted_ = 0, completed_ = 0, released_ = 0;
};

} // namespace softhfi::verbs
