#include "util/fabric/workload/simulation.hpp"

#include "prov/packet/header.hpp"
#include "util/fabric/workload/rate_control.hpp"

namespace softhfi::fabric {
namespace {

// Bare packets, with no acknowledgements and no resends. Receivers answer FECN with BECN.
class PacketWorkload final : public Workload, TrafficSource {
public:
    PacketWorkload(Model &model, const Flow &flow)
        : Workload(model, flow), busy_(flit_time(model.plan().hardware.link_gbps) *
                                       flits_for(packet::Header::length_dw(flow.size) * 4)),
          filled_(model.plan().has_bit_errors()) {
        for (size_t index = 0; index < flow.from.size(); ++index) {
            Sender &sender = senders_.emplace_back(*this, static_cast<uint32_t>(index));
            sender.due = model.now() + next_gap(busy_) * rng().below(1000) / 1000;
            sender.set(sender.due);
        }
    }

private:
    static constexpr unsigned max_queued = 2; // in the HFI, so that its link never idles

    struct Sender final : Alarm {
        Sender(PacketWorkload &owner, uint32_t number)
            : Alarm(owner.model().simulator().events, Phase::control), workload(owner),
              adapter(owner.model().adapter(owner.flow().from[number])), index(number),
              rate(owner.busy_, owner.model().now()) {}

        void expire() override { workload.send(*this); }
        void prefetch(unsigned depth) const noexcept override {
            adapter.prefetch_send(static_cast<uint8_t>(workload.flow().virtual_fabric), depth);
        }

        PacketWorkload &workload;
        Adapter &adapter;
        uint32_t index;
        unsigned queued = 0;
        uint32_t path = 0;
        Ticks due{}; // when the next packet is, or was, ready
        Ticks allowed{};
        RateControl rate;
    };

    void send(Sender &sender) {
        const Ticks now = model().now();
        if (now >= stop() || sender.queued == max_queued)
            return;
        const NodeId from = sender.adapter.guid();
        const NodeId to = flow().multicast_group ? from : next_receiver(sender.index);
        Route route = model().route_between(from, to, flow().virtual_fabric, sender.path++);
        totals().sent += 1;
        if (flow().multicast_group) {
            route.destination = first_multicast_lid + static_cast<Lid>(*flow().multicast_group);
            totals().sent += flow().to.size() - std::ranges::count(flow().to, from) - 1;
        }
        PacketRef packet = make(route, flow().size, sender.index);
        packet->created = flow().load >= 1 ? now : sender.due;
        sender.due = packet->created + next_gap(busy_);
        sender.allowed = sender.rate.on_send(now);
        if (++sender.queued < max_queued)
            schedule(sender);
        sender.adapter.send(std::move(packet));
    }

    void schedule(Sender &sender) {
        sender.set(std::max({model().now(), sender.due, sender.allowed}));
    }

    // Where bits can flip, a packet has random contents under an ICRC.
    PacketRef make(const Route &route, size_t size, uint32_t sender) {
        PacketRef packet = Packet::synthetic(route, size);
        packet->traffic = this;
        packet->stream = sender;
        if (filled_) {
            Rng(++packets_made_).fill(packet->content().last(size));
            packet->seal();
        }
        return packet;
    }

    void left(const Packet &packet) override {
        if (!packet.route.becn && senders_[packet.stream].queued-- == max_queued)
            schedule(senders_[packet.stream]);
    }

    void delivered(Adapter &at, Packet &packet, const Marks &marks) override {
        if (filled_ && !packet.intact()) {
            ++totals().damaged;
            return;
        }
        if (packet.route.becn) {
            ++totals().becns;
            senders_[packet.stream].rate.on_becn();
            return;
        }
        ++totals().delivered;
        count_item(packet.created);
        count_packet(packet.flits(), marks.waited);
        if (marks.fecn && !flow().multicast_group) {
            Route back =
                model().route_between(at.guid(), flow().from[packet.stream], flow().virtual_fabric);
            back.becn = true;
            at.send(make(back, 0, packet.stream));
        }
    }

    Ticks busy_;
    bool filled_;
    uint64_t packets_made_ = 0;
    std::pmr::deque<Sender> senders_{model().simulator().arena.resource()};
};

} // namespace

std::unique_ptr<Workload> packet_workload(Model &model, const Flow &flow) {
    return std::make_unique<PacketWorkload>(model, flow);
}

} // namespace softhfi::fabric
