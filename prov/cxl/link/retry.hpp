// Link retry, and the injection of the errors that need it. The framing is our own.
//
//   sender                              receiver
//   flit 7 -----------X                 bad CRC: it has lost its place
//   flit 8 --------------->             dropped
//          <--------------- Retry{expected 7, asking}
//   Retry{next 7} -------->             it has its place again
//   flit 7, flit 8 ------->             delivered
//
// Flits carry no numbers: both ends count. Retry flits are outside the count, and also acknowledge.
// There is no timer, because flits are damaged but never lost: if a Retry flit is hit, its receiver
// asks in turn, and every Retry flit repeats all that its sender needs.
#pragma once

#include "prov/base/rng.hpp"
#include "prov/cxl/link/flit.hpp"

namespace softhfi::cxl {

class Retry {
public:
    Retry(double error_rate, uint64_t seed) noexcept : error_rate_(error_rate), rng_(seed) {}

    // Whether emit() has something to send.
    [[nodiscard]] bool has_flit() const noexcept { return must_report_ || next_ != made_; }
    [[nodiscard]] bool has_room() const noexcept { return made_ - acknowledged_ < window; }

    // A new flit's place in the replay buffer. Only while there is room, and nothing to send.
    Flit &append() noexcept { return replay_[made_++ % window]; }
    // The next flit as the wire delivers it: with its CRC, and perhaps damaged.
    Flit emit() noexcept;
    // True if this is the next flit for the layers above.
    bool accept(const Flit &flit);

    uint64_t crc_errors = 0;
    uint64_t replays = 0;

private:
    static constexpr uint32_t window = 64;

    struct Report {
        uint32_t next;     // the number of the flit that follows
        uint32_t expected; // all before this have arrived
        uint32_t asking;
    };

    [[nodiscard]] bool lost() const noexcept;
    void take(const Report &report);
    void damage(Flit &flit) noexcept;

    double error_rate_;
    Rng rng_;
    bool must_report_ = false;

    uint32_t made_ = 0;
    uint32_t next_ = 0;
    uint32_t furthest_ = 0; // flits before this have been sent at least once
    uint32_t acknowledged_ = 0;
    std::array<Flit, window> replay_{};

    bool placed_ = true;    // whether position_ is known
    uint32_t position_ = 0; // the number of the next flit to arrive
    uint32_t expected_ = 0;
    uint32_t reported_ = 0;
};

} // namespace softhfi::cxl
