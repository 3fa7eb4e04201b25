#include "util/fabric/calibrate/estimate.hpp"

#include "prov/hfi/config.hpp"
#include "prov/psm/protocol.hpp"
#include "prov/wire/fabric/charges.hpp"

#include <deque>

namespace softhfi::fabric {
namespace {

using packet::Opcode;

// As psm::RendezvousReceiver has them.
constexpr size_t chunk_bytes = hfi::chunk_entries * hfi::tid_entry_bytes;
constexpr size_t most_open_chunks = 8;
constexpr size_t most_open_bytes = 2 << 20;

constexpr size_t reply_bytes = 4; // that ends a window

// Packets that are alike and follow each other, with what each takes at each stage of its way.
struct Train {
    int64_t count;
    wire::SendCharges::Charge send;
    Ticks bus;
    Ticks link;
    Ticks latency;
    Ticks receive;
};
using Trains = std::vector<Train>;

// When the first and the last packet of a train get somewhere.
struct Passage {
    Passage operator+(Ticks time) const noexcept { return {first + time, last + time}; }

    Ticks first;
    Ticks last;
};

// Something that serves one packet at a time.
struct Stage {
    Passage serve(Passage arrival, int64_t count, Ticks each) noexcept {
        const Ticks first = std::max(arrival.first, free) + each;
        free = std::max(first + (count - 1) * each, arrival.last + each);
        return {first, free};
    }

    Ticks free{};
};

struct Rank {
    Passage send(const Train &train) noexcept {
        const Passage written = cpu.serve({}, train.count, train.send.cpu) + train.send.delay;
        // A packet goes on to the link as its turn on the bus begins.
        const Passage fetched = bus.serve(written, train.count, train.bus) + -train.bus;
        return link.serve(fetched, train.count, train.link) + train.latency;
    }
    void receive(const Train &train, Passage arrival) noexcept {
        cpu.serve(arrival, train.count, train.receive);
    }
    void send_to(Rank &peer, const Train &train) noexcept { peer.receive(train, send(train)); }

    Stage cpu;
    Stage bus;
    Stage link;
};

class Exchange {
public:
    Exchange(const HostProfile &profile, const HostPath &path) : profile_(profile), path_(path) {}

    Ticks run(const Experiment &experiment) {
        const size_t messages = std::max(experiment.window, 1U);
        if (experiment.bytes > largest_eager_message) {
            rendezvous(messages, experiment.bytes);
        } else {
            const Trains trains = eager(experiment.bytes);
            for (size_t i = 0; i < messages; ++i)
                for (const Train &train : trains)
                    sender_.send_to(receiver_, train);
        }
        if (experiment.window == Experiment::ping_pong)
            return receiver_.cpu.free;
        receiver_.send_to(sender_, eager(reply_bytes).front());
        return sender_.cpu.free;
    }

private:
    Train train_of(packet::Header header, size_t payload, size_t count = 1) {
        header.set_payload_size(payload);
        const bool buffered = !header.expected() && payload > 0;
        return {static_cast<int64_t>(count),
                charges_.next(profile_.costs, header, false),
                packet::time_for(packet::overhead_bytes + payload, profile_.pcie_rate),
                path_.link_time(payload),
                path_.flight + profile_.pcie_latency +
                    (buffered ? profile_.payload_latency : Ticks{}),
                wire::receive_charge(profile_.costs, header, false)};
    }

    static packet::Header header_with(Opcode opcode) noexcept {
        packet::Header header{};
        header.set_opcode(opcode);
        return header;
    }

    // The first packet, the full ones that follow, and the last.
    Trains cut(size_t bytes, const packet::Header &first, const packet::Header &next,
               const packet::Header &last) {
        const size_t full = (bytes - 1) / path_.most_payload;
        Trains trains{train_of(first, std::min(bytes, path_.most_payload))};
        if (full > 1)
            trains.push_back(train_of(next, path_.most_payload, full - 1));
        if (full > 0)
            trains.push_back(train_of(last, bytes - full * path_.most_payload));
        return trains;
    }

    Trains eager(size_t bytes) {
        if (bytes <= psm::tiny_bytes)
            return {train_of(header_with(Opcode::tiny), 0)};
        if (bytes <= path_.most_payload)
            return {train_of(header_with(Opcode::short_message), bytes)};
        packet::Header first = header_with(Opcode::eager);
        first.set<psm::field::Length>(bytes);
        return cut(bytes, first, header_with(Opcode::eager_data), header_with(Opcode::eager_data));
    }

    Trains expected(size_t bytes) {
        packet::Header first = header_with(Opcode::expected);
        first.set<packet::kdeth::TidControl>(1);
        packet::Header last = first;
        last.set<packet::software::RunningOffset>(1);
        packet::Header next = last;
        next.set<packet::kdeth::SuppressHeader>(1);
        first.set<packet::kdeth::SuppressHeader>(bytes > path_.most_payload);
        return cut(bytes, first, next, last);
    }

    // The sender offers all its messages before it looks for grants. So each rank acts on the
    // other's packets in the order in which they were sent.
    void rendezvous(size_t messages, size_t bytes) {
        struct Open {
            size_t bytes;
            bool ends_message;
            Passage arrival; // of its last packet, which alone the software sees
            const Train *train;
        };
        const size_t chunks = (bytes + chunk_bytes - 1) / chunk_bytes; // in a message
        const size_t last_bytes = bytes - (chunks - 1) * chunk_bytes;
        const Train rts = train_of(header_with(Opcode::rts), sizeof(psm::Offer));
        const Train grant = train_of(header_with(Opcode::tid_grant), sizeof(psm::Grant));
        const Train release = train_of(header_with(Opcode::release), 0);
        const Trains whole_chunk = expected(chunk_bytes);
        const Trains last_chunk = expected(last_bytes);

        std::deque<Open> open;
        size_t open_bytes = 0;
        size_t granted = 0;
        const auto grant_all = [&](size_t offered) {
            for (; granted < offered * chunks && open.size() < most_open_chunks; ++granted) {
                const bool last = (granted + 1) % chunks == 0;
                Open chunk{last ? last_bytes : chunk_bytes, last};
                if (open_bytes + chunk.bytes > most_open_bytes)
                    return;
                receiver_.send_to(sender_, grant);
                for (const Train &train : last ? last_chunk : whole_chunk)
                    chunk.arrival = sender_.send(*(chunk.train = &train));
                open_bytes += chunk.bytes;
                open.push_back(chunk);
            }
        };

        std::vector<Passage> offers(messages);
        std::ranges::generate(offers, [&] { return sender_.send(rts); });
        for (size_t i = 0; i < messages; ++i) {
            receiver_.receive(rts, offers[i]);
            grant_all(i + 1);
        }
        while (!open.empty()) {
            const Open chunk = open.front();
            open.pop_front();
            open_bytes -= chunk.bytes;
            receiver_.receive(*chunk.train, chunk.arrival);
            if (chunk.ends_message)
                receiver_.send_to(sender_, release);
            grant_all(messages);
        }
    }

    const HostProfile &profile_;
    const HostPath &path_;
    wire::SendCharges charges_;
    Rank sender_;
    Rank receiver_;
};

} // namespace

double estimate(const Experiment &experiment, const HostProfile &profile, const HostPath &path) {
    const double messages = std::max(experiment.window, 1U);
    const auto time_of = [&](uint64_t bytes) {
        return seconds(Exchange(profile, path).run({experiment.window, bytes})) / messages;
    };
    // Once the most chunks are open, each further one adds the same time.
    constexpr uint64_t steady = 2 * most_open_bytes;
    if (experiment.bytes <= 2 * steady)
        return time_of(experiment.bytes);
    return std::lerp(time_of(steady), time_of(2 * steady),
                     static_cast<double>(experiment.bytes - steady) / steady);
}

} // namespace softhfi::fabric
