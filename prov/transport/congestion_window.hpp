#pragma once

#include "prov/hfi/channel.hpp"

namespace softhfi::transport {

// The one congestion control of a connection: how many bytes we may send in a round trip.
//
// It doubles each round trip until the first sign of congestion, which is a lost packet or a BECN.
// From then on each sign takes a fifth from it, at most once a round trip, and it grows by a page
// in each round trip that has none.
//
// Sequenced packets keep within it by waiting for their ACKs. Expected packets have no ACKs, so the
// SDMA engines pace them at one window a round trip. As on the hardware, they start at full speed.
class CongestionWindow final : public hfi::Pacer {
public:
    explicit CongestionWindow(size_t first_bytes) noexcept
        : bytes_(first_bytes), ceiling_(first_bytes) {}

    [[nodiscard]] size_t bytes() const noexcept { return bytes_; }

    // It grows no further than the receiver has room for.
    void set_ceiling(size_t bytes) noexcept { ceiling_ = bytes; }
    // Where credits keep too wide a window from losing anything, it is safe to recover quickly.
    void grow_faster() noexcept { growth_ = 16384; }
    // `least` leaves out the time in queues, and `smoothed` includes it.
    void set_round_trip(Time least, Time smoothed) noexcept;

    void on_delivery(size_t bytes, Time sent_at) noexcept;
    void on_loss(Time sent_at, Time now) noexcept;
    void on_becn(Time now) noexcept;

    [[nodiscard]] size_t allowance(Time now) const noexcept override;
    void on_burst(size_t bytes, Time now) noexcept override;

private:
    // A shorter round trip counts as this long, so that the least window is still a slow rate.
    static constexpr Time shortest_round_trip = std::chrono::microseconds(16);

    [[nodiscard]] bool paces() const noexcept { return !slow_start_ && bytes_ < ceiling_; }

    size_t bytes_;
    size_t ceiling_;
    size_t growth_ = 4096; // in a round trip
    bool slow_start_ = true;
    Time round_trip_ = shortest_round_trip;
    Time feedback_delay_ = shortest_round_trip; // until a change shows in the signs that come back
    Time shrunk_at_ = Time::min();
    Time congested_at_ = Time::min();
    Time next_burst_{};
};

} // namespace softhfi::transport
