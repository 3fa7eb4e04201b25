// A device's half of CXL.cache: a set-associative MESI cache with many requests in flight.
//
// A line has at most one request open, in a tracker whose index is the CQID. An evicted line leaves
// its way at once and waits in a tracker of its own, where snoops still find it.
//
//   snoop meets                     the device answers
//   a request without its GO        from the state it had before: an upgrade loses its S copy
//   GO-S, the data yet to come      as from S; the data will serve one load and not be kept
//   GO-E or GO-M, data yet to come  once the data has come and the access is done
//   an evict without its pull       from the evicted copy, which then is bogus
#pragma once

#include "prov/cxl/link/outbox.hpp"
#include "prov/cxl/link/unwritten_lines.hpp"
#include "prov/cxl/link/work.hpp"

#include <optional>
#include <thread>

namespace softhfi::cxl {

enum class LineState : uint8_t { invalid, shared, exclusive, modified };

// The progress of a group of operations.
struct Outcome {
    uint32_t pending = 0;
    int error = 0; // the first errno value

    // The rest is for the timed model. Unless the lines are snooped meanwhile, it depends only on
    // the order in which one thread starts operations, and not on when their answers come.
    Work *work = nullptr;
    Snooped snooped;
    uint32_t ticket = 0;  // nonzero if the program does not wait for these operations
    uint32_t follows = 0; // the last ticket that brought in a line that they found
    std::thread::id thread;
};

// A read-modify-write of up to 8 bytes.
struct Atomic {
    enum class Kind : uint8_t { add, bit_and, bit_or, bit_xor, swap, compare_swap };

    Kind kind{};
    uint64_t operand = 0;
    uint64_t previous = 0; // on entry, what compare_swap expects

    void apply(std::byte *at, size_t size) noexcept;
};

// An access to one line. What it points to must last until its outcome has nothing pending.
struct Operation {
    enum class Kind : uint8_t {
        load,
        store,
        atomic,
        streamed_load,  // RdCurr on a miss
        streamed_store, // WrInv on a miss
        evict,
        request,
    };

    Piece piece;
    Kind kind{};
    Request request{};      // for Kind::request
    void *target = nullptr; // the piece's bytes, or an Atomic
    Outcome *outcome = nullptr;
};

struct CacheShape {
    size_t bytes = size_t{256} << 10;
    size_t ways = 8;
    size_t trackers = 1024; // for requests, and as many for evictions; a power of two to 1024

    void validate() const; // throws
};

// Like the home agent, it has no clock, thread or link, and can be copied, so that
// the model checker can explore its states.
class Cache final : public Receiver {
public:
    struct Counts {
        uint64_t hits = 0;
        uint64_t misses = 0;
        uint64_t evictions = 0;
    };

    explicit Cache(CacheShape shape);
    Cache(const Cache &) = default;
    Cache &operator=(const Cache &) = default;
    virtual ~Cache() = default;

    // From now on the cache keeps this set up to date.
    void publish(UnwrittenLines unwritten) noexcept { unwritten_ = unwritten; }

    Outbox &outbox() noexcept { return outbox_; }
    [[nodiscard]] const Outbox &outbox() const noexcept { return outbox_; }

    // Does a load, a store or an atomic if it hits, and no started access brought its line in.
    bool try_hit(const Operation &operation) noexcept;
    // Does the operation, or begins it and counts it as pending. False if it must be tried again
    // after more messages have arrived.
    bool try_start(const Operation &operation);
    // The same for a streamed load of whole lines from `first` on, for as long as they miss and can
    // begin. Returns how many did.
    uint64_t start_streaming(const Operation &first, uint64_t count);

    void receive(Message message) override;
    void receive(Message message, Data data) override;
    // Forgets everything, and ends pending operations with this error.
    void abandon(int error) noexcept;

    [[nodiscard]] LineState state(uint64_t line) const noexcept;
    [[nodiscard]] const Line &contents(uint64_t line) const noexcept { return lines_[find(line)]; }
    [[nodiscard]] std::vector<uint64_t> resident_lines() const;
    [[nodiscard]] size_t capacity() const noexcept { return tags_.size(); } // in lines
    [[nodiscard]] bool idle() const noexcept { return open_ == 0; }
    [[nodiscard]] bool empty() const noexcept { return occupied_ == 0 && idle(); }
    [[nodiscard]] const Counts &counts() const noexcept { return counts_; }
    // The snoops that it has answered since the last call, less those that a miss has paid for.
    Snooped take_unpaid_snoops() noexcept;

    void add_to(Fingerprint &fingerprint) const;

private:
    static constexpr uint64_t no_line = UINT64_MAX;
    static constexpr uint32_t no_way = UINT32_MAX;

    struct Way {
        uint64_t last_use = 0; // when an operation on it began
        uint32_t ticket = 0;   // of the operation that fetched it
        LineState state = LineState::invalid;
        bool reserved = false; // for a request in flight
    };

    struct PastSnoop {
        uint64_t line = no_line;
        bool dirty = false;
    };

    struct Tracker {
        enum Awaited : uint8_t { go = 1, data = 2, pull = 4, completion = 8 };

        Operation operation;
        uint32_t way = no_way;
        Request request{};
        uint8_t awaited = 0;                  // nothing: the tracker is free
        LineState state = LineState::invalid; // that the GO gave, or that an evicted line has
        bool failed = false;
        uint32_t deferred_snoop = 0; // the header of a snoop that waits for the data

        void begin(Request sent, uint8_t answers, uint32_t filled) noexcept {
            way = filled;
            request = sent;
            awaited = answers;
            state = LineState::invalid;
            failed = false;
            deferred_snoop = 0;
        }
        [[nodiscard]] bool tracks(uint64_t line) const noexcept {
            return awaited != 0 && operation.piece.line == line;
        }
    };

    [[nodiscard]] uint32_t request_id(uint64_t line) const noexcept {
        return static_cast<uint32_t>(line + (line >> 10)) & tracker_mask_; // spreads strides
    }
    [[nodiscard]] uint32_t evict_id(uint64_t line) const noexcept {
        return request_id(line) + tracker_mask_ + 1;
    }
    [[nodiscard]] size_t set_of(uint64_t line) const noexcept { return (line & set_mask_) * ways_; }
    [[nodiscard]] uint32_t find(uint64_t line) const noexcept;
    [[nodiscard]] uint32_t choose_victim(const Operation &operation) const noexcept;
    uint32_t make_room(const Operation &operation);
    void vacate(uint32_t way) noexcept;

    void perform(const Operation &operation, uint32_t way) noexcept;
    bool serve_from(uint32_t way, const Operation &operation) noexcept;
    bool start_request(const Operation &operation, uint32_t way);
    bool fetch(const Operation &operation, Request request, uint32_t way);
    bool evict(const Operation &operation, Request request, uint32_t way);
    bool issue(const Operation &operation, Request request, uint32_t id, uint32_t way = no_way);

    Tracker &tracker_of(Message message, uint8_t awaited);
    void take_go(Message message);
    void take_pull(Message message);
    void take_snoop(Message snoop);
    void remember_snoop(uint64_t line, bool dirty) noexcept;
    void pay_for_snoop(const Operation &operation) noexcept;
    void answer_snoop(Message snoop, LineState &state, const Line &contents);
    void advance(Tracker &tracker, uint8_t arrived);
    bool fill(Tracker &tracker);

    uint32_t ways_;
    uint64_t set_mask_;
    uint32_t tracker_mask_;
    std::vector<uint64_t> tags_; // these three are by way
    std::vector<Way> status_;
    std::vector<Line> lines_;
    std::vector<Tracker> trackers_; // requests, then evictions
    std::vector<Line> evicted_;
    size_t occupied_ = 0; // ways with a tag
    size_t open_ = 0;     // trackers in use
    size_t evicting_ = 0; // of those, the ones for evictions
    uint64_t uses_ = 0;
    Outbox outbox_{Direction::d2h};
    Counts counts_;
    Snooped unpaid_snoops_;
    std::vector<PastSnoop> past_snoops_; // the last unpaid one for each request_id()
    UnwrittenLines unwritten_;
};

} // namespace softhfi::cxl
