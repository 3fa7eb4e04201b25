#include "prov/transport/batcher.hpp"

namespace softhfi::transport {
namespace {

// Sends to one peer, this close together and with no poll between, are a burst. Its first few go
// at once.
constexpr Time burst_gap = std::chrono::microseconds(20);
constexpr unsigned sent_at_once = 2;

} // namespace

void Batcher::launch_held() noexcept {
    if (last_sent_ != nullptr)
        recovery_.acknowledge_in_passing(*std::exchange(last_sent_, nullptr));
    egress_.launch();
    if (egress_.holding())
        environment_.waker.wake_soon();
}

void Batcher::launch_or_hold(Connection &connection) noexcept {
    const Time now = environment_.now;
    burst_length_ = burst_to_ == &connection && now - burst_at_ < burst_gap ? burst_length_ + 1 : 1;
    burst_to_ = &connection;
    burst_at_ = now;
    sent_to(connection);
    if (burst_length_ > sent_at_once && (connection.lossless() || !connection.wire->has_credits()))
        environment_.waker.wake_soon();
    else
        launch_held();
}

} // namespace softhfi::transport
