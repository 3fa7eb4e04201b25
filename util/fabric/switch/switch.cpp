#include "util/fabric/switch/switch.hpp"

namespace softhfi::fabric {
namespace {

constexpr unsigned ports_a_group = 4;

std::vector<uint8_t> octets(const Smp &smp) {
    const auto *first = reinterpret_cast<const uint8_t *>(smp.data.data());
    return {first, first + smp.data.size()};
}

void write_block(std::vector<uint8_t> &table, size_t size, const Smp &smp) {
    table.resize(size);
    if (smp.modifier + smp.data.size() <= size)
        std::ranges::copy(octets(smp), table.begin() + smp.modifier);
}

template <class T> T &entry(std::vector<T> &table, uint16_t index) {
    table.resize(std::max<size_t>(table.size(), index + 1));
    return table[index];
}

} // namespace

void Switch::apply(const Smp &smp) {
    const auto index = static_cast<uint16_t>(smp.modifier);
    switch (smp.attribute) {
    case Attribute::forwarding:
        write_block(forwarding_, settings().lid_count, smp);
        detours_.clear();
        break;
    case Attribute::lid_groups:
        write_block(lid_groups_, settings().lid_count, smp);
        detours_.clear();
        break;
    case Attribute::port_group:
        entry(port_groups_, index) = octets(smp);
        detours_.clear();
        chooser_.forget();
        break;
    case Attribute::ingress:
        ingress_ = octets(smp);
        break;
    case Attribute::host_paths:
    case Attribute::local_paths:
        write_block(paths_[smp.attribute == Attribute::host_paths ? 0 : 1], settings().lid_count,
                    smp);
        chooser_.forget();
        break;
    case Attribute::multicast:
        entry(multicast_, index) = octets(smp);
        break;
    case Attribute::sc_map:
        entry(sc_maps_, index) = smp.as<PerVl<uint8_t>>();
        break;
    case Attribute::sc_map_choice:
        entry(sc_map_choice_, index) = octets(smp);
        break;
    default:
        Node::apply(smp);
    }
}

uint8_t Switch::route(Lid lid) const noexcept {
    const Ports &table = detours_.empty() ? forwarding_ : detours_;
    const size_t index = lid - settings().first_lid;
    return index < table.size() ? table[index] : 0;
}

void Switch::receive(BufferedPacket &buffered) {
    if (buffered.vl == management_vl) {
        receive_management(buffered);
        return;
    }
    Port &in = *buffered.port;
    const Route &header = buffered.packet->route;
    if (buffered.marks.fecn)
        ++in.counters[Counter::PortRcvFECN];
    if (header.becn)
        ++in.counters[Counter::PortRcvBECN];
    if (!admits(in, header)) {
        ++in.counters[Counter::PortRcvConstraintErrors];
    } else if (in.state() < PortState::armed) {
        ++in.counters[Counter::PortRcvErrors];
    } else if (const size_t group = header.destination - first_multicast_lid;
               group < multicast_.size()) {
        for (const uint8_t number : multicast_[group])
            if (number != in.number())
                forward(buffered, number);
    } else if (settings().adaptive_interval != never) {
        adapt(header.destination, buffered.vl);
        forward(buffered, choose_path(buffered));
    } else {
        forward(buffered, route(header.destination));
    }
}

void Switch::prefetch(const BufferedPacket &buffered, unsigned depth) const noexcept {
    const Lid lid = buffered.packet->route.destination;
    if (depth == 1) {
        if (const size_t index = lid - settings().first_lid; index < forwarding_.size())
            prefetch_lines(&forwarding_[index], 1);
        prefetch_lines(partitions(buffered.port->number()), 1);
    } else if (const Port *out = port(route(lid)); out != nullptr && depth == 2) {
        out->prefetch(buffered.vl);
        prefetch_lines(partitions(route(lid)), 1);
    } else if (out != nullptr) {
        out->transmitter.prefetch_link();
    }
}

bool Switch::admits(const Port &in, const Route &route) const noexcept {
    const Partitions *enforced = partitions(in.number());
    return enforced == nullptr ||
           (enforced->may_send(route.pkey) && route.source - enforced->lid < enforced->lid_count);
}

void Switch::forward(BufferedPacket &buffered, uint8_t number) {
    Port &in = *buffered.port;
    Port *out = port(number);
    if (out == nullptr) {
        ++in.counters[Counter::PortRcvSwitchRelayErrors];
        return;
    }
    const Partitions *enforced = partitions(number);
    if (enforced != nullptr && !enforced->may_receive(buffered.packet->route.pkey)) {
        ++out->counters[Counter::PortXmitConstraintErrors];
        return;
    }
    const Hardware &hardware = simulator().hardware;
    const bool near = (in.number() - 1) / ports_a_group == (number - 1) / ports_a_group;
    const Ticks rest = near ? Ticks{} : hardware.far_latency - hardware.near_latency;
    out->transmitter.enqueue(buffered, next_sc(buffered, number), simulator().now() + rest);
}

uint8_t Switch::next_sc(const BufferedPacket &buffered, uint8_t out) const noexcept {
    if (sc_maps_.empty())
        return buffered.marks.sc;
    const std::vector<uint8_t> &choice = sc_map_choice_[buffered.port->number()];
    return out < choice.size() && choice[out] < sc_maps_.size()
               ? sc_maps_[choice[out]][buffered.marks.sc] % vl_count
               : buffered.marks.sc;
}

// Only a packet that is still in its first group and its first SC may leave the minimal path.
uint8_t Switch::choose_path(const BufferedPacket &buffered) {
    const Route &header = buffered.packet->route;
    const uint8_t minimal = route(header.destination);
    const uint8_t in = buffered.port->number();
    if (in >= ingress_.size() || ingress_[in] >= paths_.size() ||
        buffered.marks.sc != settings().sl_to_sc[header.sl])
        return minimal;
    const std::vector<uint8_t> &paths = paths_[ingress_[in]];
    const size_t index = header.destination - settings().first_lid;
    if (index >= paths.size() || paths[index] >= port_groups_.size() ||
        port_groups_[paths[index]].empty())
        return minimal;
    return chooser_.choose(buffered, minimal, port_groups_[paths[index]]);
}

// Moves a LID from a congested port to one of the least loaded ports in its group. Packets overtake
// each other at every move, so a port gives up at most one LID in an interval.
void Switch::adapt(Lid lid, uint8_t vl) {
    const size_t index = lid - settings().first_lid;
    const uint8_t number = route(lid);
    Port *present = port(number);
    if (present == nullptr || index >= lid_groups_.size() ||
        lid_groups_[index] >= port_groups_.size())
        return;
    const uint32_t backlog = present->transmitter.queued(vl);
    if (backlog < simulator().hardware.buffer_credits / 4 ||
        simulator().now() < entry(next_detour_, number))
        return;
    next_detour_[number] = simulator().now() + settings().adaptive_interval;

    Ports emptiest;
    uint32_t least = backlog / 2;
    for (const uint8_t candidate : port_groups_[lid_groups_[index]]) {
        const Port *other = port(candidate);
        if (other == nullptr || other->state() != PortState::active)
            continue;
        const uint32_t load = other->transmitter.load(vl);
        if (load < least)
            emptiest.clear();
        if (load <= least)
            emptiest.push_back(candidate);
        least = std::min(least, load);
    }
    if (emptiest.empty())
        return;
    if (detours_.empty())
        detours_ = forwarding_;
    detours_[index] = emptiest[simulator().rng.below(emptiest.size())];
    ++present->counters[Counter::AdaptiveReroutes];
}

} // namespace softhfi::fabric
