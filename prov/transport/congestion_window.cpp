#include "prov/transport/congestion_window.hpp"

#include <algorithm>

namespace softhfi::transport {
namespace {

constexpr size_t least_congestion_window = 4096;
constexpr size_t bursts_a_round_trip = 4;

} // namespace

void CongestionWindow::set_round_trip(Time least, Time smoothed) noexcept {
    round_trip_ = std::max(shortest_round_trip, std::min(least, smoothed));
    feedback_delay_ = std::max(shortest_round_trip, smoothed);
}

void CongestionWindow::on_delivery(size_t bytes, Time sent_at) noexcept {
    if (bytes_ < ceiling_ && sent_at >= congested_at_)
        bytes_ += slow_start_ ? bytes : std::max<size_t>(1, growth_ * bytes / bytes_);
}

void CongestionWindow::on_loss(Time sent_at, Time now) noexcept {
    congested_at_ = now;
    if (sent_at < shrunk_at_)
        return;
    shrunk_at_ = now;
    slow_start_ = false;
    bytes_ = std::max(least_congestion_window, std::min(bytes_, ceiling_) * 4 / 5);
}

void CongestionWindow::on_becn(Time now) noexcept {
    on_loss(now - feedback_delay_, now);
}

size_t CongestionWindow::allowance(Time now) const noexcept {
    return !paces() ? SIZE_MAX : now < next_burst_ ? 0 : bytes_ / bursts_a_round_trip;
}

// A sender that polls late may catch up, by half a window at most.
void CongestionWindow::on_burst(size_t bytes, Time now) noexcept {
    if (paces())
        next_burst_ = std::max(next_burst_, now - round_trip_ / 2) +
                      round_trip_ * static_cast<Time::rep>(bytes) / static_cast<Time::rep>(bytes_);
    on_delivery(bytes, now - round_trip_);
}

} // namespace softhfi::transport
