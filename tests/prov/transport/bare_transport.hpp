#pragma once

#include "prov/transport/transport.hpp"
#include "tests/prov/psm/sim_wire.hpp"

#include <list>

namespace softhfi::test {

// A transport whose user only notes what happens.
class BareTransport final : transport::User {
    using Connection = transport::Connection;

public:
    BareTransport(Address at, wire::SimNetwork &network, const Clock &clock)
        : address(at), hardware_{.address = at,
                                 .parameters = parameters_,
                                 .key = key_,
                                 .clock = clock,
                                 .waker = waker_,
                                 .counters = counters_,
                                 .wire = network.attach(at)},
          transport(hardware_, {.seed = at.hash()}, *this) {}

    Connection &connection(Address peer) override {
        Connection *&found = connections_[peer];
        if (found == nullptr)
            found = &own_.emplace_back(peer, transport.adapter().blank_for(peer));
        return *found;
    }
    // For a connection that the test owns.
    void adopt(Connection &connection) { connections_[connection.address()] = &connection; }
    void release(Connection &connection) {
        transport.abandon(connection);
        connections_.erase(connection.address());
    }

    struct End {
        int error;
        size_t unacknowledged;
        bool missing;
    };

    const Address address;
    std::vector<packet::Header> packets;
    std::vector<void *> acknowledged;
    std::vector<End> ends;

private:
    Connection *find_connection(Address peer) noexcept override {
        const auto found = connections_.find(peer);
        return found != connections_.end() ? found->second : nullptr;
    }
    void for_each_connection(const std::function<void(Connection &)> &visit) override {
        for (const auto &[peer, connection] : connections_)
            visit(*connection);
    }
    void on_open(Connection & /*connection*/) noexcept override {}
    void on_accepted(Connection & /*connection*/) noexcept override {}
    void on_end(Connection & /*connection*/, const transport::Ending &ending) noexcept override {
        ends.push_back({ending.error, ending.unacknowledged().size(), ending.missing});
    }
    void on_packet(Connection & /*from*/, unsigned /*context*/,
                   const hfi::Packet &packet) override {
        packets.push_back(packet.header);
    }
    void on_acknowledged(Connection & /*connection*/, void *context) noexcept override {
        acknowledged.push_back(context);
    }
    void on_sdma(const hfi::SdmaCompletion & /*completion*/) noexcept override {}
    [[nodiscard]] bool has_output(const Connection & /*connection*/) const noexcept override {
        return false;
    }
    [[nodiscard]] bool depends_on(const Connection & /*connection*/) const noexcept override {
        return false;
    }
    size_t renew_awaits() noexcept override { return 0; }
    bool admits_callers() noexcept override { return true; }

    Parameters parameters_;
    JobKey key_{"a job"};
    Waker waker_;
    Counters counters_;
    hfi::AdapterSetup hardware_;
    std::list<Connection> own_;
    std::map<Address, Connection *> connections_;

public:
    transport::Transport transport;
};

// Some of those on one network. Time moves only to a transport's deadline or a packet's arrival.
struct BareNetwork {
    BareTransport &add() {
        return transports.emplace_back(Address{static_cast<uint32_t>(transports.size() + 1), 7000},
                                       network, clock);
    }

    // False if nothing more will happen, or 100 s have passed.
    bool run_until(const std::function<bool()> &done) {
        const Time end = clock.now() + std::chrono::seconds(100);
        while (!done()) {
            bool moved = false;
            Time next = Time::max();
            for (BareTransport &each : transports) {
                moved |= each.transport.poll_sockets();
                moved |= each.transport.finish_poll();
                next = std::min(next, each.transport.next_deadline());
            }
            next = std::min(next, network.next_arrival());
            if (!moved && next > end)
                return done();
            if (!moved)
                clock.advance(std::max(next, clock.now() + Time(1)) - clock.now());
        }
        return true;
    }

    VirtualClock clock;
    wire::SimNetwork network{clock};
    std::list<BareTransport> transports;
};

} // namespace softhfi::test
