#include "util/cxl/model/timed_trace.hpp"

#include <cmath>

namespace softhfi::cxl {

TimedTrace::TimedTrace(int fd, Trace::Format format, const LinkSettings &link)
    : trace_(fd, format, *this), crossing_ns_(link.latencies.crossing_ns() + link.flit_ns()),
      memory_ns_(link.latencies.memory_ns) {}

// The host's first message waits for memory, and a device's reply comes a round trip later.
void TimedTrace::place(double sent_ns) noexcept {
    double ns = sent_ns + crossing_ns_;
    bool answered = false;
    for (Direction last = Direction::d2h; placed_ < entries_.size(); ++placed_) {
        Entry &entry = entries_[placed_];
        if (entry.direction == Direction::h2d && !answered)
            ns += memory_ns_;
        else if (entry.direction == Direction::d2h && last == Direction::h2d)
            ns += 2 * crossing_ns_;
        answered |= entry.direction == Direction::h2d;
        last = entry.direction;
        entry.ns = ns;
    }
}

void TimedTrace::finish() {
    std::ranges::stable_sort(entries_, {}, &Entry::ns);
    for (const Entry &entry : entries_) {
        now_ = Time(std::llround(entry.ns));
        trace_.tap(entry.port).observe(entry.direction, entry.message);
    }
    trace_.finish();
}

} // namespace softhfi::cxl
