#pragma once

#include "prov/hfi/sdma.hpp"
#include "prov/transport/connection.hpp"

#include <functional>

namespace softhfi::transport {

// How a connection has ended, and what may have been lost with it.
struct Ending {
    int error = 0; // 0 after an orderly close
    Connection::State was = Connection::State::closed;
    bool local = false;
    // One side gave up a link within the host while both lived, so each may have missed packets.
    bool broken = false;
    bool unread = false;  // the peer may never read what we wrote to its header queue
    bool missing = false; // packets that the peer sent, or still held, have not come
    std::unique_ptr<Reliability> reliability;

    [[nodiscard]] Unacknowledged unacknowledged() const noexcept {
        return Unacknowledged(reliability.get());
    }
};

// The protocol above a transport. It owns the connections.
class User {
public:
    virtual Connection &connection(Address peer) = 0; // made if it is new
    virtual Connection *find_connection(Address peer) noexcept = 0;
    virtual void for_each_connection(const std::function<void(Connection &)> &visit) = 0;

    virtual void on_open(Connection &connection) noexcept = 0;
    virtual void on_accepted(Connection &connection) noexcept = 0; // a local peer has answered
    // The connection is closed already. Its unacknowledged packets get no on_acknowledged().
    virtual void on_end(Connection &connection, const Ending &ending) noexcept = 0;

    // Takes the connection's next packet. std::bad_alloc from here fails the connection.
    virtual void on_packet(Connection &from, unsigned context, const hfi::Packet &packet) = 0;
    // A packet that was sent with a context has reached the peer.
    virtual void on_acknowledged(Connection &connection, void *context) noexcept = 0;
    virtual void on_sdma(const hfi::SdmaCompletion &completion) noexcept = 0;

    // True if it has something for this peer that it has not yet sent.
    [[nodiscard]] virtual bool has_output(const Connection &connection) const noexcept = 0;
    // True if something that is under way would fail with this peer.
    [[nodiscard]] virtual bool depends_on(const Connection &connection) const noexcept = 0;
    // Calls Transport::await() again for each connection that it still awaits. Returns how many
    // receives it had to look at.
    virtual size_t renew_awaits() noexcept = 0;
    // False if a peer that we have not called is to get no answer.
    virtual bool admits_callers() noexcept = 0;

protected:
    ~User() = default;
};

} // namespace softhfi::transport
