#include "fabric/gateway.hpp"

#include "fabric/refuse.hpp"
#include "packet/header.hpp"

namespace softhfi::fabric {
namespace {

constexpr uint32_t send_context_bytes = 32768;

} // namespace

void Gateway::attach(Address address, NodeId hfi, size_t virtual_fabric, Client &client) {
    const Policy &policy = fabric_.plan().policy;
    const std::string &host = fabric_.topology().name(hfi);
    if (!fits_9b(fabric_.node(hfi).settings().lid))
        refuse("PSM sends 9B packets, which cannot hold the LID of {}", host);
    if (policy.virtual_fabrics[virtual_fabric].members[hfi] == Membership::none)
        refuse("{} is no member of the virtual fabric {}", host,
               policy.virtual_fabrics[virtual_fabric].name);
    detach(address); // its last owner has let go of the port, though we may not have heard yet
    const auto number = static_cast<uint32_t>(endpoints_.size());
    by_address_[address] =
        &endpoints_.emplace_back(Endpoint{address, hfi, number, virtual_fabric, &client});
}

void Gateway::detach(Address address) {
    if (const auto found = by_address_.extract(address)) {
        found.mapped()->client = nullptr;
        for (const uint32_t peer : std::exchange(found.mapped()->peers, {}))
            report_gone(peer, address);
    }
}

// The news comes late, so that the last packets of the departed are there before it.
void Gateway::report_gone(uint32_t to, Address peer) {
    fabric_.engine().events.call(fabric_.now() + 200us, Phase::control, [=, this] {
        if (endpoints_[to].client != nullptr && !by_address_.contains(peer))
            endpoints_[to].client->gone(peer);
    });
}

uint32_t Gateway::datagram_bytes() const noexcept {
    const uint32_t mtu = fabric_.plan().policy.mtu;
    return mtu >= packet::max_payload_bytes ? send_context_bytes : mtu + packet::overhead_bytes;
}

bool Gateway::has_room(Address from) const {
    return by_address_.at(from)->queued_bytes < send_context_bytes;
}

bool Gateway::send(Address from, Address to, Bytes packets) {
    Endpoint &source = *by_address_.at(from);
    const auto found = by_address_.find(to);
    if (found == by_address_.end()) {
        report_gone(source.number, to);
        return true;
    }
    Endpoint &target = *found->second;
    if (source.peers.insert(target.number).second)
        target.peers.insert(source.number);
    // A pair keeps to one of its paths, and so keeps its order.
    const Route route = fabric_.route_between(source.hfi, target.hfi, source.virtual_fabric,
                                              source.number + target.number);
    while (!packets.empty()) {
        const size_t size = size_of_9b(packets);
        if (size == 0 || size > fabric_.plan().policy.mtu + max_header_bytes)
            return false;
        PacketRef packet = Packet::carrying(route, packets.first(size));
        packet->traffic = this;
        packet->stream = source.number;
        packet->context = target.number;
        source.queued_bytes += size;
        fabric_.adapter(source.hfi).send(std::move(packet));
        packets = packets.subspan(size);
    }
    return true;
}

void Gateway::left(const Packet &packet) {
    endpoints_[packet.stream].queued_bytes -= packet.size;
}

void Gateway::delivered(Adapter & /*at*/, Packet &packet, const Marks &marks) {
    packet.write_marks(marks);
    if (Client *client = endpoints_[packet.context].client)
        client->deliver(endpoints_[packet.stream].address, packet.image());
}

} // namespace softhfi::fabric
