#pragma once

#include "prov/base/clock.hpp"
#include "prov/cxl/host/background_writer.hpp"
#include "prov/cxl/link/packing.hpp"

namespace softhfi::cxl {

// Writes a line for each message that the host's end of a link sends or receives.
class Trace {
public:
    enum class Format : uint8_t { text, json };

    // Passes one port's messages to the trace.
    class Tap final : public Observer {
    public:
        Tap(Trace &trace, unsigned port) noexcept : trace_(trace), port_(port) {}
        virtual ~Tap() = default;
        void observe(Direction direction, Message message) override {
            trace_.record(port_, direction, message);
        }

    private:
        Trace &trace_;
        unsigned port_;
    };

    Trace(int fd, Format format, const Clock &clock); // it writes to a copy of `fd`
    Trace(const Trace &) = delete;
    Trace &operator=(const Trace &) = delete;
    ~Trace() { flush(); }

    Observer &tap(unsigned port) noexcept { return taps_[port]; }
    void flush() noexcept { writer_.take(unwritten_); }
    void finish(); // throws if anything could not be written

private:
    void record(unsigned port, Direction direction, Message message);

    BackgroundWriter writer_;
    Format format_;
    const Clock &clock_;
    Time start_;
    std::vector<Tap> taps_;
    std::string unwritten_;
};

} // namespace softhfi::cxl
