#include "util/fabric/switch/node.hpp"

namespace softhfi::fabric {
namespace {

Smp unpack(Packet &packet) {
    const Bytes content = packet.content();
    SmpHeader header;
    std::memcpy(static_cast<void *>(&header), content.data(), sizeof header);
    const Bytes data = content.subspan(sizeof header);
    return {header,
            {data.begin(), data.begin() + std::min<ptrdiff_t>(header.size, std::ssize(data))}};
}

PacketRef pack(const Smp &smp, PKey pkey) {
    SmpHeader header = static_cast<const SmpHeader &>(smp);
    header.size = static_cast<uint16_t>(smp.data.size());
    std::vector<std::byte> content(sizeof header + smp.data.size());
    std::ranges::copy(smp.data, std::ranges::copy(bytes_of(header), content.begin()).out);
    return Packet::management(pkey, content);
}

} // namespace

Node::Node(Simulator &simulator, NodeId guid, unsigned ports, bool is_switch)
    : simulator_(simulator), guid_(guid), is_switch_(is_switch),
      ports_(ports + 1, simulator.arena.resource()),
      partitions_(ports + 1, simulator.arena.resource()) {}

Port &Node::add_port(uint8_t number) {
    return *(ports_[number] = simulator_.arena.make<Port>(simulator_, *this, number, is_switch_));
}

void Node::submit(const Smp &smp, PKey pkey) {
    simulator_.events.call(simulator_.now(), Phase::control, [=, this] { pass_on(smp, pkey); });
}

void Node::receive_management(BufferedPacket &buffered) {
    Smp smp = unpack(*buffered.packet);
    const PKey pkey = buffered.packet->route.pkey;
    const bool request = smp.method <= Method::set;
    // Only the manager's host is a full member of the management partition.
    const Partitions *enforced = is_switch_ ? partitions(buffered.port->number()) : nullptr;
    if ((enforced != nullptr && !enforced->may_send(pkey)) ||
        (request && pkey != (management_partition | full_member))) {
        ++buffered.port->counters[Counter::PortRcvConstraintErrors];
        return;
    }
    if (smp.back.length + (request ? 1U : 0U) > max_smp_hops)
        return;
    if (request)
        smp.back.push(buffered.port->number());
    pass_on(std::move(smp), pkey);
}

void Node::pass_on(Smp smp, PKey pkey) {
    if (smp.method <= Method::set) {
        if (smp.back.length < smp.out.length) {
            send(smp, pkey, smp.out.ports[smp.back.length]);
            return;
        }
        answer(smp);
        pkey = management_partition;
    }
    if (smp.back.length > 0) {
        const uint8_t number = smp.back.ports[--smp.back.length];
        send(smp, pkey, number);
    } else if (to_manager) {
        to_manager(smp);
    }
}

void Node::send(const Smp &smp, PKey pkey, uint8_t number) {
    if (port(number) == nullptr)
        return;
    BufferedPacket &buffered = simulator_.buffer_packet(pack(smp, pkey), {management_sc});
    port(number)->transmitter.enqueue(buffered, management_sc, simulator_.now());
    buffered.release();
}

// Turns a request into its response, whose modifier is the port on which the request came in.
void Node::answer(Smp &smp) {
    if (smp.method == Method::set)
        apply(smp);
    const NodeInfo self = info();
    const Bytes data = smp.method == Method::get ? bytes_of(self) : Bytes{};
    smp.data.assign(data.begin(), data.end());
    smp.method = Method::response;
    smp.modifier = smp.back.length > 0 ? smp.back.ports[smp.back.length - 1] : 0;
}

NodeInfo Node::info() const {
    NodeInfo result{guid_, link_changes_, is_switch_, true,
                    static_cast<uint8_t>(ports_.size() - 1)};
    for_each_port([&](const Port &each) {
        result.up[each.number()] = each.state() != PortState::down;
        result.all_active &= each.state() == PortState::down || each.state() == PortState::active;
    });
    return result;
}

void Node::apply(const Smp &smp) {
    switch (smp.attribute) {
    case Attribute::trap_route:
        trap_route_ = smp.back;
        send_trap(link_changes_, 0); // in case one came since the manager looked
        break;
    case Attribute::node_settings:
        settings_ = smp.as<NodeSettings>();
        break;
    case Attribute::vl_tables:
        for_each_port([&](Port &each) { each.transmitter.tables() = smp.as<VlTables>(); });
        break;
    case Attribute::buffer_control:
        for_each_port([&](Port &each) { each.transmitter.allocate(smp.as<BufferControl>()); });
        break;
    case Attribute::partitions:
        if (smp.modifier >= partitions_.size())
            break;
        if (!partitions_[smp.modifier])
            partitions_[smp.modifier] = simulator_.arena.make<Partitions>();
        *partitions_[smp.modifier] = smp.as<Partitions>();
        break;
    case Attribute::port_state:
        for_each_port([&](Port &each) { each.advance(static_cast<PortState>(smp.modifier)); });
        break;
    default:
        break;
    }
}

void Node::link_changed() {
    constexpr unsigned repeats = 2;
    ++link_changes_;
    if (trap_route_)
        send_trap(link_changes_, repeats);
}

void Node::send_trap(uint32_t change, unsigned repeats) {
    if (change != link_changes_ || !trap_route_)
        return;
    const NodeInfo self = info();
    submit({{.method = Method::trap, .back = *trap_route_},
            {bytes_of(self).begin(), bytes_of(self).end()}});
    if (repeats > 0)
        simulator_.events.call(simulator_.now() + 100us, Phase::control,
                               [=, this] { send_trap(change, repeats - 1); });
}

void Adapter::send(PacketRef packet) {
    const uint8_t sc = settings().sl_to_sc[packet->route.sl];
    BufferedPacket &buffered = simulator().buffer_packet(std::move(packet), {sc});
    link().transmitter.enqueue(buffered, sc, simulator().now());
    buffered.release();
}

void Adapter::prefetch_send(uint8_t sl, unsigned depth) const noexcept {
    if (depth == 0)
        prefetch_lines(this, 4); // with its table of ports, which follows it in the arena
    else if (depth == 1)
        link().prefetch(settings().sl_to_sc[sl]);
    else if (depth == 2)
        link().transmitter.prefetch_link();
}

void Adapter::receive(BufferedPacket &buffered) {
    if (buffered.vl == management_vl) {
        receive_management(buffered);
        return;
    }
    Packet &packet = *buffered.packet;
    if (buffered.marks.fecn)
        ++link().counters[Counter::PortRcvFECN];
    if (packet.route.becn)
        ++link().counters[Counter::PortRcvBECN];
    packet.traffic->delivered(*this, packet, buffered.marks);
}

} // namespace softhfi::fabric
