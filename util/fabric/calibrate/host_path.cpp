#include "util/fabric/calibrate/host_path.hpp"

#include "prov/packet/header.hpp"
#include "prov/wire/fastbox.hpp"
#include "util/common/failure.hpp"
#include "util/fabric/model/gateway.hpp"

namespace softhfi::fabric {
namespace {

// Two endpoints, of which one sends.
class Probe final : Gateway::Client {
public:
    explicit Probe(const Plan &plan) : model_(plan), gateway_(model_) {
        std::vector<NodeId> hfis = plan.job_hosts;
        for (const NodeId hfi : hfis.empty() ? plan.topology.hfis() : std::vector<NodeId>{})
            if (!plan.topology.hfis_of(hfi).empty())
                hfis.push_back(hfi);
        if (hfis.size() < 2)
            fail("the fabric must have two hosts for a job");
        for (const auto &[address, hfi] : {std::pair(from_, hfis[0]), {to_, hfis[1]}})
            gateway_.attach(address, hfi,
                            plan.policy.virtual_fabric_for(hfi, packet::TrafficClass::unspecified),
                            *this);
    }

    [[nodiscard]] size_t most_payload() const noexcept {
        return std::min(packet::max_payload_bytes,
                        (gateway_.datagram_bytes() - packet::overhead_bytes) & -wire::block_bytes);
    }

    // The time until the last of so many packets has arrived.
    Ticks send(size_t count, size_t payload) {
        packet::Header header{};
        header.set_payload_size(payload);
        std::vector<std::byte> bytes(packet::overhead_bytes + payload);
        std::memcpy(bytes.data(), &header, sizeof header);
        const Ticks start = model_.now();
        for (size_t i = 0; i < count; ++i)
            gateway_.send(from_, to_, bytes);
        for (awaited_ = count; awaited_ > 0 && model_.now() < start + 1s;)
            model_.run_until(model_.now() + 100us);
        if (awaited_ > 0)
            fail("packets do not pass between the fabric's first two hosts");
        return arrived_at_ - start;
    }

private:
    void deliver(Address /*from*/, Bytes /*packet*/, Ticks /*waited*/) override {
        --awaited_;
        arrived_at_ = model_.now();
    }
    void gone(Address /*peer*/) override {}

    const Address from_{.port = 1};
    const Address to_{.port = 2};
    Model model_;
    Gateway gateway_;
    size_t awaited_ = 0;
    Ticks arrived_at_{};
};

} // namespace

HostPath HostPath::measure(const Plan &plan) {
    constexpr size_t train = 256; // enough to run out of credits on a long cable
    Probe probe(plan);
    HostPath path{.most_payload = probe.most_payload()};
    const Ticks empty = probe.send(1, 0);
    const Ticks one_train = probe.send(train, path.most_payload);
    path.seconds_a_flit = seconds(probe.send(2 * train, path.most_payload) - one_train) / train /
                          flits_for(packet::overhead_bytes + path.most_payload);
    path.flight = empty - path.link_time(0);
    return path;
}

Ticks HostPath::link_time(size_t payload) const noexcept {
    return from_seconds(seconds_a_flit * flits_for(packet::overhead_bytes + payload));
}

} // namespace softhfi::fabric
