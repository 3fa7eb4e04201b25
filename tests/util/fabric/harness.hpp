#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/workload/simulation.hpp"

#include <criterion/criterion.h>

namespace softhfi::fabric::test {

inline Plan plan_from(const std::string &toml) {
    return FabricFile("version = 1\n" + toml, "test.toml").plan();
}

inline void execute(Model &model, const std::vector<std::string> &words) {
    model.apply(parse_command(words, model.plan()));
}

// What `step` is refused with.
inline std::string refusal_of(auto &&step) {
    try {
        step();
    } catch (const Failure &error) {
        return error.what();
    }
    return "no refusal";
}

// Sends packets with known contents by hand, and keeps what arrives.
class Probe final : TrafficSource {
public:
    struct Arrival {
        NodeId at;
        uint32_t number;
        Ticks time;
        uint8_t sc;
        bool fecn;

        bool operator==(const Arrival &) const = default;
    };

    explicit Probe(Model &model) : model_(model) {}

    void send(NodeId from, const Route &route, size_t payload) {
        PacketRef packet = Packet::synthetic(route, payload);
        packet->traffic = this;
        packet->stream = sent++;
        Rng(packet->stream).fill(packet->content().last(payload));
        packet->seal();
        model_.adapter(from).send(std::move(packet));
    }
    void send(NodeId from, NodeId to, size_t payload, size_t virtual_fabric = 0) {
        send(from, model_.route_between(from, to, virtual_fabric), payload);
    }
    void wait(Ticks time) { model_.run_until(model_.now() + time); }

    // How many pairs of hosts cannot reach each other.
    size_t unreachable_pairs() {
        const size_t missing = sent - arrivals.size();
        for (const NodeId from : model_.topology().hfis())
            for (const NodeId to : model_.topology().hfis())
                send(from, to, 0);
        wait(200us);
        return sent - arrivals.size() - missing;
    }

    uint32_t sent = 0;
    uint32_t damaged = 0;
    std::vector<Arrival> arrivals;

private:
    void left(const Packet & /*packet*/) override {}
    void delivered(Adapter &at, Packet &packet, const Marks &marks) override {
        packet.write_marks(marks);
        damaged += packet.intact() ? 0 : 1;
        arrivals.push_back({at.guid(), packet.stream, model_.now(), marks.sc, marks.fecn});
    }

    Model &model_;
};

} // namespace softhfi::fabric::test
