#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/mapping.hpp"
#include "prov/packet/fabric_messages.hpp"
#include "prov/wire/packet_wire.hpp"

#include <optional>
#include <vector>

namespace softhfi::wire {

// An endpoint's port on a served fabric model: see packet/fabric_messages.hpp.
class FabricWire final : public PacketWire, public Clock {
public:
    // A virtual fabric is chosen by its name, or if that is empty, by the traffic class.
    FabricWire(const std::string &fabric, Address address, const std::string &virtual_fabric,
               packet::TrafficClass traffic_class);

    [[nodiscard]] const char *name() const noexcept override { return "fabric"; }
    size_t send(const Path &path, Frames frames) noexcept override;
    bool receive(Listener &listener) noexcept override;
    [[nodiscard]] uint32_t mtu(Address /*to*/) const noexcept override { return mtu_; }
    [[nodiscard]] size_t capacity() const noexcept override { return packet::fabric_receive_bytes; }
    [[nodiscard]] int fd() const noexcept override { return socket_.get(); }

    // The P_Key of its virtual fabric, and then those of the others that its host is in.
    [[nodiscard]] const std::vector<uint16_t> &pkeys() const noexcept { return pkeys_; }

    // The model's time. If the model dies it goes on at the wall's pace, so that timers still end.
    [[nodiscard]] Time now() const noexcept override;
    // Converts a timeout from wall time to the model's time. The result is always long enough for
    // the model to reroute.
    [[nodiscard]] Time scale_timeout(Time wall) const noexcept;

private:
    [[nodiscard]] const packet::FabricClock &clock() const noexcept {
        return *reinterpret_cast<const packet::FabricClock *>(clock_.data());
    }

    Descriptor socket_;
    Mapping clock_;
    uint32_t mtu_ = 0;
    std::vector<uint16_t> pkeys_;
    std::optional<Time> died_; // by the wall
    std::vector<std::byte> outgoing_;
    std::vector<std::byte> incoming_;
};

} // namespace softhfi::wire
