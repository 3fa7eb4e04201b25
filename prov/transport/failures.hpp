#pragma once

#include "prov/transport/connection.hpp"
#include "prov/transport/environment.hpp"

namespace softhfi::transport {

// The connections that have failed in this poll. Each is closed once the packet in hand is done
// with, since whoever finds a fault may be deep in that connection's state.
class Failures {
public:
    explicit Failures(Environment &environment) noexcept : environment_(environment) {}

    // Only the first cause counts. `reason` completes a sentence about the peer.
    void add(Connection &connection, int error, const char *reason) noexcept {
        if (std::exchange(connection.ignored, true))
            return;
        connection.error = error;
        connection.reason = reason;
        connection.express = false;
        failed_.push_back(connection);
        environment_.resume();
        environment_.busy = true;
    }

    static void remove(Connection &connection) noexcept {
        if (std::exchange(connection.reason, nullptr) != nullptr)
            List<Connection, HasFailed>::remove(connection);
        connection.ignored = false;
    }

    [[nodiscard]] bool empty() const noexcept { return failed_.empty(); }
    Connection &newest() noexcept { return failed_.back(); }

private:
    Environment &environment_;
    List<Connection, HasFailed> failed_;
};

} // namespace softhfi::transport
