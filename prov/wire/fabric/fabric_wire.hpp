#pragma once

#include "prov/wire/fabric/charges.hpp"
#include "prov/wire/fabric/timekeeper.hpp"
#include "prov/wire/packet_wire.hpp"

#include <set>

namespace softhfi::wire {

// An endpoint's port on a served fabric. It stamps each packet with the process's virtual time, and
// charges that clock for it. Its domain's gate must be observed by the Timekeeper.
class FabricWire final : public PacketWire {
public:
    // If the parameters name no virtual fabric, the traffic class chooses one.
    FabricWire(const Parameters &parameters, Address address, packet::TrafficClass traffic_class);
    FabricWire(const FabricWire &) = delete;
    FabricWire &operator=(const FabricWire &) = delete;
    ~FabricWire() override;

    [[nodiscard]] const char *name() const noexcept override { return "fabric"; }
    // It takes every frame, as SDMA does. The windows of the protocols bound what is queued.
    size_t send(const Path &path, Frames frames) noexcept override;
    bool receive(Listener &listener) noexcept override;
    [[nodiscard]] uint32_t mtu(Address /*to*/) const noexcept override {
        return link_.welcome().datagram_bytes;
    }
    [[nodiscard]] size_t capacity() const noexcept override { return SIZE_MAX / 2; }
    [[nodiscard]] bool has_credits() const noexcept override { return true; }

    // The P_Key of its virtual fabric, and then those of the others that its host is in.
    [[nodiscard]] const std::vector<uint16_t> &pkeys() const noexcept { return pkeys_; }
    // Tells it from the job's other endpoints, and is the same in each run.
    [[nodiscard]] uint64_t identity() const noexcept {
        return uint64_t{link_.welcome().rank} << 32 | number_;
    }

private:
    void hand_over(const DriverLink::Arrival &arrival, Listener &listener) noexcept;

    Timekeeper &keeper_ = Timekeeper::of_process();
    DriverLink &link_;
    uint32_t number_ = keeper_.new_endpoint();
    std::vector<uint16_t> pkeys_;
    std::set<Address> neighbours_; // the endpoints on this modelled host that it has heard from
    SendCharges charges_;
    bool failed_ = false;
};

} // namespace softhfi::wire
