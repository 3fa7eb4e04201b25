#pragma once

#include "prov/cxl/host/trace.hpp"

#include <deque>

namespace softhfi::cxl {

// A trace in modelled time. The simulator finishes one access before it begins the next, although
// the timeline overlaps them, so messages are kept and then written in the order of their times.
class TimedTrace final : private Clock {
public:
    TimedTrace(int fd, Trace::Format format, const LinkSettings &link);

    Observer &tap(unsigned port) { return taps_.emplace_back(*this, port); }
    // Gives times to the messages since the last call, which are those of one access.
    void place(double sent_ns) noexcept;
    void finish(); // throws if anything could not be written

private:
    struct Entry {
        unsigned port;
        Direction direction;
        Message message;
        double ns = 0;
    };

    struct Tap final : Observer {
        Tap(TimedTrace &owner, unsigned index) noexcept : trace(owner), port(index) {}
        virtual ~Tap() = default;
        void observe(Direction direction, Message message) override {
            trace.entries_.push_back({port, direction, message});
        }

        TimedTrace &trace;
        unsigned port;
    };

    [[nodiscard]] Time now() const noexcept override { return now_; }

    Time now_{};
    Trace trace_;
    double crossing_ns_; // of one flit
    double memory_ns_;
    std::deque<Tap> taps_;
    std::vector<Entry> entries_;
    size_t placed_ = 0;
};

} // namespace softhfi::cxl
