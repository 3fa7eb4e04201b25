#include "util/fabric/model/gateway.hpp"

#include "prov/packet/header.hpp"
#include "util/common/failure.hpp"

namespace softhfi::fabric {
namespace {

constexpr uint32_t send_context_bytes = 32768;

// A pair of endpoints uses its paths in turn. Packets may overtake each other at every change of
// path, so it changes only as often as PSM2 starts a TID window.
constexpr uint64_t bytes_a_path = 128 << 10;

} // namespace

void Gateway::check_place(const Plan &plan, NodeId hfi, Lid lid, size_t virtual_fabric) {
    const std::string &host = plan.topology.name(hfi);
    const VirtualFabric &wanted = plan.policy.virtual_fabrics[virtual_fabric];
    if (!fits_9b(lid))
        fail("PSM sends 9B packets, which cannot hold the LID of {}", host);
    if (wanted.members[hfi] == Membership::none)
        fail("{} is no member of the virtual fabric {}", host, wanted.name);
}

void Gateway::attach(Address address, NodeId hfi, size_t virtual_fabric, Client &client,
                     std::optional<uint32_t> first_path) {
    check_place(model_.plan(), hfi, model_.node(hfi).settings().lid, virtual_fabric);
    // An earlier owner of the address has closed its port, though we may not have heard of it yet.
    detach(address);
    const uint32_t number = next_number_++;
    by_address_[address] = &(endpoints_[number] = {address, hfi, number, virtual_fabric, &client,
                                                   first_path.value_or(number)});
}

void Gateway::detach(Address address) {
    const auto found = by_address_.extract(address);
    if (!found)
        return;
    const auto leaving = endpoints_.extract(found.mapped()->number);
    for (const auto &[number, sent] : leaving.mapped().peers) {
        if (Endpoint *peer = find(number)) {
            peer->peers.erase(leaving.key());
            report_gone(number, address);
        }
    }
}

Gateway::Endpoint *Gateway::find(uint32_t number) {
    const auto found = endpoints_.find(number);
    return found == endpoints_.end() ? nullptr : &found->second;
}

// The report is delayed, so that the last packets of the closed endpoint arrive before it.
void Gateway::report_gone(uint32_t to, Address peer) {
    const Ticks delay = 200us + max_smp_hops * model_.simulator().hardware.hop();
    reports_end_ = model_.now() + delay;
    model_.simulator().events.call(reports_end_, Phase::control, [=, this] {
        if (const Endpoint *left_behind = find(to);
            left_behind != nullptr && !by_address_.contains(peer))
            left_behind->client->gone(peer);
    });
}

uint32_t Gateway::datagram_bytes() const noexcept {
    const uint32_t mtu = model_.plan().policy.mtu;
    return mtu >= packet::max_payload_bytes ? send_context_bytes : mtu + packet::overhead_bytes;
}

bool Gateway::has_room(Address from) const {
    return by_address_.at(from)->queued_bytes < send_context_bytes;
}

bool Gateway::send(Address from, Address to, std::vector<std::byte> bytes) {
    if (bytes.empty() || size_of_9b(bytes) != bytes.size() ||
        bytes.size() > model_.plan().policy.mtu + max_header_bytes)
        return false;
    Endpoint &source = *by_address_.at(from);
    const auto found = by_address_.find(to);
    if (found == by_address_.end()) {
        report_gone(source.number, to);
        return true;
    }
    Endpoint &target = *found->second;
    const auto [sent, first] = source.peers.try_emplace(target.number);
    if (first)
        target.peers.try_emplace(source.number);
    const auto path = static_cast<uint32_t>(source.first_path + sent->second / bytes_a_path);
    sent->second += bytes.size();
    source.queued_bytes += bytes.size();
    PacketRef packet =
        Packet::carrying(model_.route_between(source.hfi, target.hfi, source.virtual_fabric, path),
                         std::move(bytes));
    packet->traffic = this;
    packet->stream = source.number;
    packet->context = target.number;
    packet->sender = from;
    model_.adapter(source.hfi).send(std::move(packet));
    return true;
}

void Gateway::introduce(Address one, Address other) {
    Endpoint &first = *by_address_.at(one);
    Endpoint &second = *by_address_.at(other);
    first.peers.try_emplace(second.number);
    second.peers.try_emplace(first.number);
}

void Gateway::left(const Packet &packet) {
    if (Endpoint *source = find(packet.stream)) {
        source->queued_bytes -= packet.size;
        source->client->packet_left();
    }
}

void Gateway::delivered(Adapter & /*at*/, Packet &packet, const Marks &marks) {
    packet.write_marks(marks);
    if (const Endpoint *target = find(packet.context))
        target->client->deliver(packet.sender, packet.image(), marks.waited);
}

} // namespace softhfi::fabric
