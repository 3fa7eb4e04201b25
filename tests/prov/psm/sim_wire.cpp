#include "tests/prov/psm/sim_wire.hpp"

#include "prov/base/error.hpp"
#include "tests/prov/psm/shortage.hpp"

#include <utility>

namespace softhfi::wire {

// A firewall that rejects datagrams rejects the probe too.
class SimNetwork::Probe final : public StopProbe {
public:
    Probe(const SimNetwork &network, Address peer) noexcept : network_(network), peer_(peer) {}

    bool is_stopped() noexcept override { return network_.is_stopped(peer_); }
    bool found_endpoint() noexcept override { return false; }

private:
    const SimNetwork &network_;
    Address peer_;
};

class SimNetwork::Wire final : public PacketWire {
public:
    struct Arrival {
        Address other;
        std::vector<std::byte> bytes;
        bool bounced;
    };

    Wire(SimNetwork &network, Address address) : network_(network), address_(address) {
        if (!network.wires_.emplace(address, this).second)
            throw Error(EADDRINUSE, address.text() + " is in use");
    }
    Wire(const Wire &) = delete;
    Wire &operator=(const Wire &) = delete;
    ~Wire() override { network_.wires_.erase(address_); }

    size_t send(const Path &path, Frames frames) noexcept override {
        const bool short_of_memory = std::exchange(test::shortage.active, false); // it never is
        ++network_.sends;
        frames = frames.first(std::min(frames.size(), network_.most_a_send));
        for (const packet::Frame &frame : frames) {
            if (path.route != 0 &&
                (frame.size() > network_.route_mtu || !network_.wires_.contains(path.to)))
                continue;
            std::vector<std::byte> bytes;
            bytes.reserve(frame.size());
            frame.append_to(bytes);
            Time delay{};
            if (network_.filter)
                network_.filter(address_, path.to, bytes, delay);
            if (!bytes.empty() && bytes.size() <= network_.mtu)
                network_.inject(address_, path.to, std::move(bytes), delay);
        }
        test::shortage.active = short_of_memory;
        return frames.size();
    }

    bool receive(Listener &listener) noexcept override {
        size_t count = 0;
        for (; count < batch && !arrivals_.empty() &&
               arrivals_.begin()->first <= network_.clock_.now();
             ++count) {
            const Arrival arrival = std::move(arrivals_.extract(arrivals_.begin()).mapped());
            waiting_bytes_ -= arrival.bytes.size();
            if (arrival.bounced)
                listener.unreachable(arrival.other, arrival.bytes);
            else
                listener.datagram(arrival.other, arrival.bytes);
        }
        return count > 0;
    }

    [[nodiscard]] uint32_t mtu(Address /*to*/) const noexcept override { return network_.mtu; }
    [[nodiscard]] size_t capacity() const noexcept override { return network_.capacity; }
    Path locate(Address peer, Bytes /*locator*/) override {
        return network_.locating ? Path{peer, 4092, 1} : Path{peer};
    }

    [[nodiscard]] std::unique_ptr<StopProbe>
    probe_for_stop(Address peer, Time /*patience*/) const noexcept override {
        return std::unique_ptr<StopProbe>(
            network_.is_stopped ? new (std::nothrow) Probe(network_, peer) : nullptr);
    }

    [[nodiscard]] Time next_arrival() const noexcept {
        const auto next = arrivals_.upper_bound(network_.clock_.now());
        return next != arrivals_.end() ? next->first : Time::max();
    }

    void expect(Arrival arrival, Time delay) {
        if (waiting_bytes_ + arrival.bytes.size() > network_.capacity) {
            ++network_.overflows;
            return;
        }
        waiting_bytes_ += arrival.bytes.size();
        arrivals_.emplace(network_.clock_.now() + delay, std::move(arrival));
    }

private:
    static constexpr size_t batch = 32;

    SimNetwork &network_;
    Address address_;
    std::multimap<Time, Arrival> arrivals_;
    size_t waiting_bytes_ = 0;
};

std::unique_ptr<PacketWire> SimNetwork::attach(Address address) {
    return std::make_unique<Wire>(*this, address);
}

Time SimNetwork::next_arrival() const noexcept {
    Time next = Time::max();
    for (const auto &[address, wire] : wires_)
        next = std::min(next, wire->next_arrival());
    return next;
}

void SimNetwork::inject(Address from, Address to, std::vector<std::byte> datagram, Time delay) {
    if (const auto target = wires_.find(to); target != wires_.end() && !rejecting)
        target->second->expect({from, std::move(datagram), false}, latency + delay);
    else if (const auto source = wires_.find(from); source != wires_.end())
        source->second->expect({to, std::move(datagram), true}, 2 * latency + delay);
}

} // namespace softhfi::wire
