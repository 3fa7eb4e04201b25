#pragma once

#include "prov/transport/recovery.hpp"

namespace softhfi::transport {

// Decides when the packets that wait in the send context leave for a packet wire. A lone packet
// goes at once. In a burst they wait for the next poll, and share datagrams.
class Batcher {
public:
    Batcher(Environment &environment, hfi::Egress &egress, Recovery &recovery) noexcept
        : environment_(environment), egress_(egress), recovery_(recovery) {}

    // Lets the ACK that we owe this peer leave with the next launch.
    void sent_to(Connection &connection) noexcept {
        if (!connection.lossless())
            last_sent_ = &connection;
    }
    void forget(const Connection &connection) noexcept {
        if (last_sent_ == &connection)
            last_sent_ = nullptr;
    }

    void launch() noexcept {
        if (egress_.holding())
            launch_held();
    }
    // The application has just sent to this peer.
    void launch_unless_in_burst(Connection &connection) noexcept {
        if (egress_.holding())
            launch_or_hold(connection);
    }
    void end_burst() noexcept { burst_length_ = 0; }

private:
    void launch_held() noexcept;
    void launch_or_hold(Connection &connection) noexcept;

    Environment &environment_;
    hfi::Egress &egress_;
    Recovery &recovery_;
    Connection *last_sent_ = nullptr;
    // The application's latest sends in a row.
    const Connection *burst_to_ = nullptr;
    unsigned burst_length_ = 0;
    Time burst_at_{};
};

} // namespace softhfi::transport
