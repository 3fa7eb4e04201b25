#pragma once

#include "util/fabric/engine/ticks.hpp"

#include <algorithm>

namespace softhfi::fabric {

// How a sender of bare packets answers BECN. Its rate is a share of its link, so the rule is the
// same for every size of packet.
//
// The rate changes once an epoch. While a bottleneck marks packets it is full, so the senders'
// throughputs add up to its capacity. Each sender therefore aims a little below its throughput,
// which drains the queue and keeps the link nearly full. Unlike repeated cuts of the rate, this
// does not go lower the longer the queue takes to drain. Packets without a mark raise the rate by
// a fixed step, which moves the senders towards equal shares.
class RateControl {
public:
    // `busy` is the time for which one packet holds the sender's link.
    RateControl(Ticks busy, Ticks now) noexcept : busy_(busy), epoch_start_(now) {}

    void on_becn() noexcept { ++becns_; }

    // Counts a packet that is sent now, and returns the earliest time for the next one.
    Ticks on_send(Ticks now) noexcept {
        const Ticks elapsed = now - epoch_start_;
        if (elapsed >= (sent_ >= epoch_packets ? shortest_epoch : longest_epoch)) {
            adjust(elapsed);
            epoch_start_ = now;
            sent_ = becns_ = 0;
        }
        ++sent_;
        return rate_ >= 1 ? now : now + std::chrono::round<Ticks>(busy_ / rate_);
    }

private:
    static constexpr uint32_t epoch_packets = 16;
    static constexpr Ticks shortest_epoch = 10us;
    static constexpr Ticks longest_epoch = 1ms;
    static constexpr double target = 0.9; // of the throughput
    static constexpr double increase = 0.02;
    static constexpr double lowest_rate = 1e-3;

    void adjust(Ticks elapsed) noexcept {
        // While a queue drains, more packets leave it than are sent, and each brings a BECN.
        const double packets = std::max({sent_, becns_, 1U});
        const double throughput = packets * seconds(busy_) / seconds(elapsed);
        const double marked = becns_ / packets;
        rate_ = std::clamp(marked * target * throughput + (1 - marked) * (rate_ + increase),
                           lowest_rate, 1.0);
    }

    Ticks busy_;
    Ticks epoch_start_;
    double rate_ = 1;
    uint32_t sent_ = 0; // in this epoch, as are the BECNs
    uint32_t becns_ = 0;
};

} // namespace softhfi::fabric
