#pragma once

#include "util/fabric/engine/owning_pool.hpp"
#include "util/fabric/engine/ticks.hpp"

#include <array>
#include <functional>
#include <queue>
#include <utility>

namespace softhfi::fabric {

class Handler {
public:
    virtual void fire() = 0;
    // A large fabric outgrows the caches, so the data of events is prefetched in batches, whose
    // misses overlap. Each depth loads what lies one pointer beyond the previous depth. Prefetching
    // has no effect on results.
    static constexpr unsigned depths = 4;
    virtual void prefetch(unsigned /*depth*/) const noexcept {}

protected:
    ~Handler() = default;
};

// Events of one instant fire by phase, and within a phase by the age of their source. The order in
// which they were scheduled plays no part, so a link may learn of an arrival early or late.
enum class Phase : uint8_t { seal, link, arrival, control, transmit };
using EventOrder = uint64_t;

inline void prefetch_lines(const void *from, size_t count) noexcept {
    for (size_t line = 0; line < count; ++line) {
        __builtin_prefetch(
            reinterpret_cast<const void *>(reinterpret_cast<uintptr_t>(from) + 64 * line));
        asm volatile(""); // or GCC finds that the loop does nothing, and drops it
    }
}

// The model's clock and its event queue. Most events are due within microseconds, and go in a
// timing wheel of short buckets, each of which is sorted when its turn comes. The rest go in a
// heap.
class Events {
public:
    [[nodiscard]] Ticks now() const noexcept { return now_; }
    [[nodiscard]] Ticks next() const noexcept; // nothing is due before this

    // Reserves 2^32 consecutive order numbers for a new source of events, and returns the first.
    EventOrder register_source(Phase phase) noexcept {
        return static_cast<EventOrder>(phase) << 60 | ++sources_ << 32;
    }

    void schedule(Ticks at, EventOrder order, Handler &handler);
    void call(Ticks at, Phase phase, std::function<void()> action);

    bool step(Ticks limit = never); // false if nothing is due by then
    void run_until(Ticks limit);

private:
    struct Event {
        Ticks at;
        EventOrder order;
        Handler *handler;

        bool operator<(const Event &other) const noexcept { // a heap puts the greatest first
            return at != other.at ? at > other.at : order > other.order;
        }
    };
    struct Call final : Handler {
        void fire() override;

        Events *events = nullptr;
        std::function<void()> action;
    };

    static constexpr int64_t bucket_ticks = 128;
    static constexpr size_t buckets = 8192;

    [[nodiscard]] Ticks next_bucket() const noexcept;
    void open_bucket(Ticks start);
    void prefetch_batch() noexcept;

    Ticks now_{};
    uint64_t sources_ = 0;
    uint32_t calls_made_ = 0;
    int64_t opened_ = 0;        // the wheel has only later buckets than this
    size_t in_wheel_ = 0;       // how many buckets hold events
    size_t not_prefetched_ = 0; // how many of the open events
    std::vector<Event> open_;   // the soonest last
    std::vector<std::vector<Event>> wheel_{buckets};
    std::vector<std::vector<Event>> spare_buckets_;
    std::array<uint64_t, buckets / 64> filled_{};
    std::priority_queue<Event> others_;
    OwningPool<Call> calls_;
};

// A timer with at most one deadline: setting it again replaces the earlier one. The queue may still
// point to an alarm, so the model must not step after one has been destroyed.
class Alarm : Handler {
public:
    Alarm(Events &events, Phase phase) noexcept
        : events_(events), order_(events.register_source(phase)) {}
    Alarm(const Alarm &) = delete;
    Alarm &operator=(const Alarm &) = delete;

    void set(Ticks at) {
        if (std::exchange(due_, at) != at && at != never)
            events_.schedule(at, order_, *this);
    }
    void set_by(Ticks at) { set(std::min(at, due_)); }

protected:
    ~Alarm() = default;
    virtual void expire() = 0;

private:
    void fire() final {
        if (due_ != events_.now())
            return; // it was moved
        due_ = never;
        expire();
    }

    Events &events_;
    EventOrder order_;
    Ticks due_ = never;
};

class Timer final : public Alarm {
public:
    Timer(Events &events, Phase phase, std::function<void()> action)
        : Alarm(events, phase), action_(std::move(action)) {}

private:
    void expire() override { action_(); }

    std::function<void()> action_;
};

} // namespace softhfi::fabric
