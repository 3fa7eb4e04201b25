#pragma once

#include "prov/base/io_list.hpp"
#include "prov/psm/atomic.hpp"

#include <deque>
#include <vector>

namespace softhfi::coll {

// Numbered as in libfabric.
enum class Kind : uint8_t {
    barrier,
    broadcast,
    alltoall,
    allreduce,
    allgather,
    reduce_scatter,
    reduce,
    scatter,
    gather
};

constexpr bool reduces(Kind kind) noexcept {
    return kind == Kind::allreduce || kind == Kind::reduce_scatter || kind == Kind::reduce;
}

constexpr bool has_root(Kind kind) noexcept {
    return kind == Kind::broadcast || kind == Kind::reduce || kind == Kind::scatter ||
           kind == Kind::gather;
}

// One member's call. `count` elements pass between any two members, so a buffer with a part for
// every member is that many times longer.
struct Call {
    Kind kind = Kind::barrier;
    const void *data = nullptr;
    void *result = nullptr; // a broadcast's one buffer
    size_t count = 0;
    psm::Datatype type = psm::Datatype::uint8;
    psm::AtomicOp op = psm::AtomicOp::write;
    size_t root = 0;
};

// What one member does for a collective, in rounds. Each round's transfers run together, and its
// local steps follow them.
//
// A barrier uses the dissemination algorithm. Broadcast and reduce follow a binomial tree.
// Allreduce and reduce-scatter reduce to the first member, so that all members see the same
// rounding. The other collectives send directly.
class Schedule {
public:
    struct Transfer {
        bool sends;
        size_t member;
        MutableBytes bytes;
    };
    struct Step {
        MutableBytes to;
        const std::byte *from;
        bool combines; // else it copies
    };
    struct Round {
        std::vector<Transfer> transfers;
        std::vector<Step> steps;
    };

    Schedule(const Call &call, size_t rank, size_t members);

    void perform(const Step &step) const noexcept;

    std::vector<Round> rounds;

private:
    MutableBytes scratch(size_t size) { return scratch_.emplace_back(size); }
    [[nodiscard]] MutableBytes part(const void *buffer, size_t index) const noexcept;
    void barrier();
    void broadcast(MutableBytes buffer, size_t root);
    MutableBytes reduce(MutableBytes data, size_t root);
    void scatter(const void *data, size_t root);
    void exchange();

    Call call_;
    size_t rank_;
    size_t members_;
    size_t size_; // of one part
    std::deque<std::vector<std::byte>> scratch_;
};

} // namespace softhfi::coll
