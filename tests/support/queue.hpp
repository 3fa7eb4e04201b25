#pragma once

#include "tests/support/operation.hpp"
#include "tests/support/wait.hpp"

#include <deque>

namespace softhfi::test {

// A completion queue that hands each entry to its Operation.
class Queue final : public Polled {
public:
    explicit Queue(Domain &domain);

    // It lasts as long as the queue, and so outlives any use that the provider may make of it.
    Operation &new_operation(size_t size = 0, size_t pieces = 1);
    // The caller promises that all have completed.
    void forget_operations() { operations_.clear(); }

    // Entries without a context go here, once `anonymous.repeats` allows them.
    Operation anonymous;

private:
    bool poll() override;
    [[nodiscard]] Completion read_error() const;
    void deliver(Completion completion);

    std::deque<Operation> operations_;

public:
    Owned<fid_cq> cq;
};

} // namespace softhfi::test
