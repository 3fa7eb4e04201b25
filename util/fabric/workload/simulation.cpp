#include "util/fabric/workload/simulation.hpp"

namespace softhfi::fabric {
namespace {

using Workloads = std::vector<std::unique_ptr<Workload>>;

uint64_t items_received(const Workloads &workloads) {
    uint64_t total = 0;
    for (const auto &workload : workloads) {
        const FlowResult &result = workload->result();
        total += result.delivered + result.damaged;
    }
    return total;
}

enum class Drain : uint8_t { done, stuck, unfinished };

// Runs until the fabric is empty and the flows have finished, until packets stop moving, or for
// `limit`, whichever comes first.
Drain drain_for(Ticks limit, Model &model, const Workloads &workloads) {
    const Simulator &simulator = model.simulator();
    const Ticks step = 5us + 4 * simulator.hardware.cable_delay;
    constexpr Ticks standstill = 1ms;
    const Ticks deadline = model.now() + limit;
    uint64_t replayed = model.total(Counter::ReplayedLTPs);
    for (Ticks moved = model.now(); model.now() < deadline;) {
        const uint64_t hops = simulator.hops;
        model.run_until(model.now() + step);
        if (simulator.hops != hops) {
            moved = model.now();
        } else if (simulator.buffered_packets.on_loan() == 0) {
            if (std::ranges::all_of(workloads, &Workload::finished))
                return Drain::done;
            model.leave_uncounted(step); // a sender is waiting to time out
        } else if (model.now() - moved > standstill) {
            // On a long and noisy cable, one packet may take longer than that.
            const uint64_t total = model.total(Counter::ReplayedLTPs);
            if (std::exchange(replayed, total) == total)
                return Drain::stuck;
            moved = model.now();
        }
    }
    return Drain::unfinished;
}

// Returns false on a deadlock. A slow fabric gets more time for as long as its flows deliver, which
// must end, since they start nothing new. Packets that move but deliver nothing, as when senders
// retry for ever, are a deadlock too.
bool drain(Model &model, const Workloads &workloads) {
    constexpr Ticks longest_silence = 2s; // far longer than a sender takes to give up on a peer
    for (uint64_t received = items_received(workloads);;) {
        if (const Drain state = drain_for(longest_silence, model, workloads);
            state != Drain::unfinished)
            return state == Drain::done;
        const uint64_t before = std::exchange(received, items_received(workloads));
        if (received == before)
            return false;
    }
}

} // namespace

void Histogram::add(Ticks time) {
    const auto value = static_cast<uint64_t>(std::max<int64_t>(time.count(), 0));
    const auto shift = static_cast<unsigned>(std::bit_width(value >> (precision + 1)));
    const size_t bucket = (size_t{shift} << precision) + (value >> shift);
    if (bucket >= counts_.size())
        counts_.resize(bucket + 1);
    ++counts_[bucket];
    ++total_;
}

Ticks Histogram::percentile(double percent) const noexcept {
    const double wanted = std::max(1.0, static_cast<double>(total_) * percent / 100);
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket + 1 < counts_.size(); ++bucket)
        if (static_cast<double>(seen += counts_[bucket]) >= wanted)
            break;
    const size_t shift = std::max<size_t>(bucket >> precision, 1) - 1;
    return Ticks((bucket - (shift << precision)) << shift);
}

void Workload::count_item(Ticks created) {
    if (!measuring())
        return;
    ++result_.measured;
    result_.payload_bytes += flow_.size;
    result_.latency.add(model_.now() - created);
}

void Workload::count_packet(uint32_t flits, Ticks waited) {
    if (!measuring())
        return;
    result_.flits += flits;
    result_.wait.add(waited);
}

NodeId Workload::next_receiver(size_t sender) {
    const std::vector<NodeId> &to = flow_.to;
    if (!flow_.uniform)
        return to[(sender + flow_.shift) % to.size()];
    const size_t pick = rng_.below(to.size());
    if (to[pick] != flow_.from[sender] || to.size() == 1)
        return to[pick];
    return to[(pick + 1 + rng_.below(to.size() - 1)) % to.size()];
}

Ticks Workload::next_gap(Ticks busy) {
    return flow_.load >= 1 ? busy : from_seconds(rng_.exponential(seconds(busy) / flow_.load));
}

Outcome simulate(Model &model, WorkloadMaker make) {
    Workloads workloads;
    for (const Flow &flow : model.plan().flows)
        workloads.push_back(make(model, flow));
    model.start_script(model.plan().duration);
    model.run_until(model.now() + model.plan().duration);
    Outcome outcome{.deadlocked = !drain(model, workloads)};
    for (const auto &workload : workloads)
        outcome.flows.push_back(workload->result());
    return outcome;
}

} // namespace softhfi::fabric
