#pragma once

#include <deque>
#include <infiniband/verbs.h>
#include <mutex>
#include <vector>

namespace softhfi::verbs {

class QueuePair;

// The ibv_wr_* calls. They gather work requests, and ibv_wr_complete() posts all of those or none.
class WorkBatch {
public:
    // Fills in the queue pair's table of calls. It throws if an operation is not offered.
    WorkBatch(QueuePair &pair, uint64_t operations);

private:
    struct Entry {
        ibv_send_wr request;
        std::vector<ibv_sge> list;
        std::vector<std::byte> inline_data;
    };

    static WorkBatch &of(ibv_qp_ex *pair) noexcept;
    ibv_send_wr &add(ibv_wr_opcode opcode) noexcept;
    ibv_send_wr &add_remote(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) noexcept;
    void change_last(auto &&change) noexcept;
    void set_list(size_t count, const ibv_sge *list) noexcept;
    void set_inline_data(size_t count, const ibv_data_buf *parts) noexcept;
    int complete();
    void offer_operations(ibv_qp_ex &calls) noexcept;
    void offer_setters(ibv_qp_ex &calls) noexcept;

    QueuePair &pair_;
    uint64_t operations_;
    std::mutex
        building_; // is held from ibv_wr_start() to the end of the batch, and guards the rest
    std::deque<Entry> entries_; // They are kept for the next batch, with their memory.
    size_t count_ = 0;
    int error_ = 0;         // the first, for the calls that cannot return one
    ibv_send_wr ignored_{}; // takes the fields of a request that could not be added
};

} // namespace softhfi::verbs
