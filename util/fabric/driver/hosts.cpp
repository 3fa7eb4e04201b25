#include "util/fabric/driver/hosts.hpp"

#include "util/common/failure.hpp"
#include "util/fabric/driver/send_queues.hpp"

namespace softhfi::fabric {
namespace {

using packet::Record;

packet::Header header_in(Bytes packet) noexcept {
    packet::Header header{};
    std::memcpy(&header, packet.data(), sizeof header);
    return header;
}

} // namespace

// An endpoint's part of its adapter.
class HostEndpoint final : public Gateway::Client,
                           public std::enable_shared_from_this<HostEndpoint> {
public:
    HostEndpoint(Hosts &hosts, Process &owner, const Record &request)
        : process(&owner), rank(owner.rank), hfi(owner.hfi), address(request.address()),
          number_(request.endpoint), hosts_(hosts) {}

    void enqueue(Ticks ready, Address to, Bytes packet) {
        queues_.push(header_in(packet), {ready, to, {packet.begin(), packet.end()}});
        if (!awaits_room_)
            pump_by(ready);
    }

    void close() {
        closed_ = true;
        pump_by(hosts_.model_.now());
    }

    // When exploring, the packets from each sender are held for a while that changes now and then.
    void arrive(Address from, uint32_t from_rank, Bytes packet, bool local) {
        if (!hosts_.delays_)
            return show(from, from_rank, packet, local);
        Rng &rng = *hosts_.delays_;
        const Ticks now = hosts_.model_.now();
        Ticks &until = held_until_[from];
        const bool delayed = until < now && rng.chance(0.25);
        until = std::max(until, now + (delayed ? Ticks(100ns) * (1 << rng.below(14)) : Ticks{}));
        hosts_.schedule(until, [=, self = shared_from_this(),
                                bytes = std::vector(packet.begin(), packet.end())] {
            self->show(from, from_rank, bytes, local);
        });
    }

    Process *process; // null once it has closed this
    const uint32_t rank;
    const NodeId hfi;
    const Address address;

private:
    void deliver(Address from, Bytes packet, Ticks /*waited*/) override {
        const HostEndpoint *sender = hosts_.find(from);
        arrive(from, sender != nullptr ? sender->rank : packet::Join::no_rank, packet, false);
    }

    void gone(Address peer) override {
        const auto held = held_until_.extract(peer);
        hosts_.schedule(std::max(held ? held.mapped() : Ticks{}, hosts_.model_.now()),
                        [peer, self = shared_from_this()] {
                            self->post(Record::Kind::gone, peer,
                                       self->hosts_.profile_.pcie_latency);
                        });
    }

    void packet_left() override {
        if (std::exchange(awaits_room_, false))
            pump_by(hosts_.model_.now());
    }

    void show(Address from, uint32_t from_rank, Bytes packet, bool local) {
        const packet::Header header = header_in(packet);
        const bool buffered = !header.expected() && header.payload_size() > 0;
        const HostProfile &profile = hosts_.profile_;
        post(Record::Kind::packet, from,
             local ? hosts_.local_latency_
                   : profile.pcie_latency + (buffered ? profile.payload_latency : Ticks{}),
             packet, local);
        if (process != nullptr)
            hosts_.observer_.arrives({from_rank, rank, shown_at_, header});
    }

    void post(Record::Kind kind, Address peer, Ticks latency, Bytes packet = {},
              bool local = false) {
        if (process == nullptr)
            return;
        shown_at_ = std::max(shown_at_, hosts_.model_.now() + latency);
        Record record = Record::of(kind, shown_at_, number_, peer);
        record.local = local;
        process->connection.post(record, packet);
        if (packet.empty() || header_in(packet).makes_entry())
            hosts_.waking_(*process, shown_at_);
    }

    void pump_by(Ticks time) {
        if (time >= pump_at_)
            return;
        hosts_.schedule(pump_at_ = time, [time, self = shared_from_this()] {
            if (self->pump_at_ == time && self->hosts_.find(self->address) == self.get()) {
                self->pump_at_ = never;
                self->pump();
            }
        });
    }

    // Gives the fabric what is ready. The endpoints of a host take turns on its bus.
    void pump() {
        const Ticks now = hosts_.model_.now();
        while (!queues_.empty()) {
            const SendQueues::Entry &next = queues_.next(now);
            if (next.ready > now)
                return pump_by(next.ready);
            if ((awaits_room_ = !hosts_.gateway_.has_room(address)))
                return;
            Ticks &bus_free = hosts_.bus_free_[hfi];
            if (!bus_turn_)
                bus_free = *(bus_turn_ = std::max(now, bus_free)) +
                           packet::time_for(next.bytes.size(), hosts_.profile_.pcie_rate);
            if (*bus_turn_ > now)
                return pump_by(*bus_turn_);
            bus_turn_.reset();
            if (!std::exchange(hosts_.script_started_, true))
                hosts_.model_.start_script();
            SendQueues::Entry leaving = queues_.pop();
            hosts_.gateway_.send(address, leaving.to,
                                 std::move(leaving.bytes)); // or, if damaged, drops it
        }
        if (closed_)
            hosts_.detach(*this);
    }

    uint32_t number_;
    Hosts &hosts_;
    SendQueues queues_;
    Ticks pump_at_ = never;
    std::optional<Ticks> bus_turn_;
    bool awaits_room_ = false;
    bool closed_ = false;
    Ticks shown_at_{};
    std::map<Address, Ticks> held_until_;
};

Hosts::Hosts(Model &model, const HostProfile &profile, bool shared, uint64_t exploration,
             JobObserver &observer, Waking waking)
    : model_(model), gateway_(model), profile_(profile),
      // A rank's messages to itself are not worth a shorter lookahead.
      local_latency_(shared ? std::min(profile.local_latency, profile.pcie_latency)
                            : profile.pcie_latency),
      observer_(observer), waking_(std::move(waking)), bus_free_(model.topology().size()) {
    if (exploration != 0)
        delays_.emplace(~exploration);
}

void Hosts::schedule(Ticks time, std::function<void()> action) {
    ++scheduled_;
    model_.simulator().events.call(time, Phase::control, [this, action = std::move(action)] {
        --scheduled_;
        action();
    });
}

HostEndpoint *Hosts::find(Address address) const {
    const auto found = by_address_.find(address);
    return found != by_address_.end() ? found->second.get() : nullptr;
}

void Hosts::detach(HostEndpoint &endpoint) {
    const Address address = endpoint.address;
    gateway_.detach(address);
    by_address_.erase(address);
}

std::vector<PKey> Hosts::open(Process &process, const Record &request,
                              std::string_view virtual_fabric) {
    const Policy &policy = model_.plan().policy;
    const NodeId hfi = process.hfi;
    const size_t chosen =
        virtual_fabric.empty()
            ? policy.virtual_fabric_for(hfi, static_cast<packet::TrafficClass>(request.value))
            : policy.find_virtual_fabric(virtual_fabric);
    if (process.endpoints.contains(request.endpoint))
        fail("that endpoint is open already");
    auto endpoint = std::make_shared<HostEndpoint>(*this, process, request);
    // An earlier owner of the address has ended, since its port was free.
    gateway_.attach(endpoint->address, hfi, chosen, *endpoint, process.rank);
    process.endpoints[request.endpoint] = by_address_[endpoint->address] = endpoint;

    std::vector<PKey> pkeys{policy.pkey(chosen, hfi)};
    for (size_t other = 0; other < policy.virtual_fabrics.size(); ++other)
        if (other != chosen && policy.virtual_fabrics[other].members[hfi] != Membership::none)
            pkeys.push_back(policy.pkey(other, hfi));
    return pkeys;
}

bool Hosts::send(Process &process, const Record &record, Bytes packet) {
    const auto found = process.endpoints.find(record.endpoint);
    if (found == process.endpoints.end())
        return false;
    if (packet.size() < packet::overhead_bytes)
        return false;
    HostEndpoint &source = *found->second;
    const HostEndpoint *target = find(record.address());
    observer_.sent({process.rank, target != nullptr ? target->rank : packet::Join::no_rank,
                    record.time, header_in(packet)});
    if (target == nullptr || target->hfi != source.hfi) {
        source.enqueue(record.time + std::chrono::nanoseconds(record.value), record.address(),
                       packet);
        return true;
    }
    gateway_.introduce(source.address, target->address);
    schedule(record.time, [this, from = source.address, rank = source.rank, to = target->address,
                           bytes = std::vector(packet.begin(), packet.end())] {
        if (HostEndpoint *receiver = find(to))
            receiver->arrive(from, rank, bytes, true);
    });
    return true;
}

void Hosts::close(Process &process, uint32_t endpoint, Ticks time) {
    const auto found = process.endpoints.extract(endpoint);
    if (!found)
        return;
    found.mapped()->process = nullptr;
    schedule(time, [closing = found.mapped()] { closing->close(); });
}

} // namespace softhfi::fabric
