#include "prov/cxl/link/timeline.hpp"

#include <bit>

namespace softhfi::cxl {
namespace {

constexpr uint32_t kind_bit(Exchange exchange) noexcept {
    return 1U << static_cast<unsigned>(exchange);
}
constexpr uint32_t eviction_kinds =
    kind_bit(Exchange::clean_evict) | kind_bit(Exchange::dirty_evict);
constexpr uint32_t snoop_kinds = kind_bit(Exchange::snoop) | kind_bit(Exchange::dirty_snoop);

// Takes a resource for `busy_ns`, as soon as it is free. Returns how long after now it is again.
double occupy(double &free_ns, double now_ns, double busy_ns) noexcept {
    const double until_ns = std::max(free_ns - now_ns, 0.0) + busy_ns;
    free_ns = now_ns + until_ns;
    return until_ns;
}

} // namespace

void Timeline::Window::resize(uint32_t places, double closest_ns, double longest_hold_ns) {
    if (places * closest_ns < longest_hold_ns)
        free_ns_.resize(places);
}

inline double Timeline::Window::admit(double now_ns, double count, double spacing_ns,
                                      double hold_ns) noexcept {
    if (static_cast<double>(free_ns_.size()) * spacing_ns >= hold_ns || free_ns_.empty())
        return 0;
    bool waited = false;
    double entry_ns = -spacing_ns;
    for (auto left = static_cast<uint64_t>(count); left != 0; --left) {
        const double place_ns = free_ns_[next_] - now_ns;
        waited |= place_ns > entry_ns + spacing_ns;
        entry_ns = std::max(entry_ns + spacing_ns, place_ns);
        free_ns_[next_] = now_ns + entry_ns + hold_ns;
        next_ = next_ + 1 == free_ns_.size() ? 0 : next_ + 1;
    }
    return waited ? entry_ns : 0;
}

Timeline::Timeline(const LinkSettings &link)
    : link_(link), flit_ns_(link.flit_ns()), byte_ns_(flit_ns_ / wire_bytes),
      round_trip_ns_(2 * (link.latencies.crossing_ns() + flit_ns_)), rng_(link.seed) {
    double longest_ns = 0;
    for (size_t exchange = 0; exchange < exchange_count; ++exchange) {
        costs_[exchange] = cost_of(static_cast<Exchange>(exchange), link);
        longest_ns = std::max(longest_ns, costs_[exchange].latency_ns);
    }
    const double slot_ns = flit_ns_ / flit_slots; // no exchange takes less of the wire
    requests_.resize(link.requests, slot_ns, longest_ns);
    evictions_.resize(link.requests, slot_ns, longest_ns);
    short_of_credits_ = link.credits * slot_ns < round_trip_ns_;
    for (Wire &wire : wires_) {
        for (Window &channel : wire.credits)
            channel.resize(link.credits, slot_ns, round_trip_ns_);
        wire.sound_flits = link.error_rate > 0 ? draw_sound_flits() : 0;
    }
}

inline Timeline::Load Timeline::load_of(const Work &work, uint32_t kinds) const noexcept {
    Load load;
    for (kinds &= work.kinds; kinds != 0; kinds &= kinds - 1) {
        const auto kind = static_cast<size_t>(std::countr_zero(kinds));
        const auto count = static_cast<double>(work.counts[kind]);
        const ExchangeCost &cost = costs_[kind];
        load.count += count;
        load.latency_ns = std::max(load.latency_ns, cost.latency_ns);
        for (size_t way = 0; way < 2; ++way) {
            load.wire_ns[way] += count * cost.wire_ns[way];
            load.padding_ns[way] = std::max(load.padding_ns[way], cost.padding_ns[way]);
        }
    }
    return load;
}

double Timeline::held_by_credits(const Work &work, double busy_ns) noexcept {
    double held_ns = 0;
    for (size_t way = 0; way < 2; ++way) {
        for (unsigned channel = 0; channel < channel_count; ++channel) {
            double messages = 0;
            for (uint32_t kinds = work.kinds; kinds != 0; kinds &= kinds - 1) {
                const auto kind = static_cast<size_t>(std::countr_zero(kinds));
                messages +=
                    static_cast<double>(work.counts[kind] * costs_[kind].messages[way][channel]);
            }
            if (messages != 0)
                held_ns =
                    std::max(held_ns, wires_[way].credits[channel].admit(
                                          now_ns_, messages, busy_ns / messages, round_trip_ns_));
        }
    }
    return held_ns;
}

double Timeline::held_by_engine(uint64_t descriptors) noexcept {
    const double each_ns = link_.latencies.descriptor_ns;
    return occupy(engine_free_ns_, now_ns_, static_cast<double>(descriptors) * each_ns) - each_ns;
}

double Timeline::draw_sound_flits() noexcept {
    return std::floor(rng_.exponential(-1 / std::log1p(-link_.error_rate)));
}

// A damaged flit stops its direction until the request to send it again has gone there and back.
double Timeline::held_by_retries(const Load &load, double held_ns) noexcept {
    double latest_ns = held_ns;
    for (size_t way = 0; way < 2; ++way) {
        if (load.wire_ns[way] == 0)
            continue;
        Wire &wire = wires_[way];
        const double queue_ns = wire.free_with_retries_ns - now_ns_;
        const double own_ns = load.wire_ns[way] / load.count;
        double leaves_ns = std::max(queue_ns + load.wire_ns[way] - own_ns, held_ns);
        // On an idle wire, nothing else fills up the last flit.
        wire.sound_flits -=
            (load.wire_ns[way] + (queue_ns > 0 ? 0 : load.padding_ns[way])) / flit_ns_;
        for (; wire.sound_flits < 0; wire.sound_flits += draw_sound_flits()) {
            leaves_ns += round_trip_ns_;
            ++damaged_flits_;
        }
        wire.free_with_retries_ns = now_ns_ + leaves_ns + own_ns;
        latest_ns = std::max(latest_ns, leaves_ns);
    }
    return latest_ns;
}

Schedule Timeline::start(const Work &work) noexcept {
    Schedule schedule{now_ns_, now_ns_};
    if (work.empty() || link_.timed == 0)
        return schedule;
    // Each cause is charged with how much longer it holds the last exchange back than did those
    // before it.
    double held_ns = 0;
    const auto add = [&](Cause cause, double ns) {
        schedule.duration[cause] += whole_ticks(ns);
        schedule.end_ns += whole_ticks(ns);
    };
    const auto hold_until = [&](Cause cause, double ns) {
        if (ns > held_ns) {
            add(cause, ns - held_ns);
            held_ns = ns;
        }
    };

    // A miss does not wait for the eviction that makes room for it, but a flush has nothing else.
    const bool flush = (work.kinds & ~eviction_kinds) == 0 && work.kinds != 0;
    const uint32_t awaited = flush ? eviction_kinds : ~eviction_kinds;
    Load load = load_of(work, awaited);
    const Load evictions = load_of(work, ~awaited);
    add(flush ? Cause::evictions : Cause::latency,
        load.latency_ns + (work.device_memory ? link_.latencies.memory_ns : 0));
    if (load.count == 0)
        return schedule;
    schedule.latency_ns = load.latency_ns;
    schedule.exchanges = load.count;

    const double share = load.count == 1 ? 1 : 1 / load.count;
    double behind_demands_ns = 0;
    double behind_evictions_ns = 0;
    double payload_ns = 0; // of one exchange
    for (size_t way = 0; way < 2; ++way) {
        const double bytes_ns = static_cast<double>(work.payload_bytes[way]) * byte_ns_;
        const double demands_ns = load.wire_ns[way] + bytes_ns;
        load.wire_ns[way] = demands_ns + evictions.wire_ns[way];
        if (load.wire_ns[way] == 0)
            continue;
        Wire &wire = wires_[way];
        const double own_ns = demands_ns * share;
        payload_ns = std::max(payload_ns, bytes_ns * share);
        behind_demands_ns =
            std::max(behind_demands_ns, occupy(wire.free_ns, now_ns_, demands_ns) - own_ns);
        behind_evictions_ns =
            std::max(behind_evictions_ns,
                     occupy(wire.free_with_evictions_ns, now_ns_, load.wire_ns[way]) - own_ns);
    }
    add(Cause::transfer, payload_ns);
    hold_until(flush ? Cause::evictions : Cause::transfer, behind_demands_ns);
    hold_until(Cause::evictions, behind_evictions_ns);

    const double busy_ns = std::max(load.wire_ns[0], load.wire_ns[1]);
    if (work.descriptors != 0) {
        add(Cause::dma, link_.latencies.dma_ns);
        hold_until(Cause::dma, held_by_engine(work.descriptors));
    }
    if ((work.kinds & snoop_kinds) == 0) // the host's snoops take none of the device's trackers
        hold_until(Cause::requests,
                   (flush ? evictions_ : requests_)
                       .admit(now_ns_, load.count, busy_ns * share, load.latency_ns + payload_ns));
    if (evictions.count != 0)
        hold_until(Cause::evictions, evictions_.admit(now_ns_, evictions.count, busy_ns * share,
                                                      evictions.latency_ns));
    if (short_of_credits_)
        hold_until(Cause::credits, held_by_credits(work, busy_ns));
    if (link_.error_rate > 0)
        hold_until(Cause::retries, held_by_retries(load, held_ns));
    return schedule;
}

// The other device's link is taken to be like this one, and idle.
double Timeline::add_snoops(Schedule &schedule, Snooped snooped) const noexcept {
    if (snooped.lines == 0 || schedule.exchanges == 0)
        return 0;
    const double snoop_ns =
        cost(snooped.dirty != 0 ? Exchange::dirty_snoop : Exchange::snoop).latency_ns;
    const double before_ns = schedule.end_ns - schedule.start_ns;
    const double forwarding_ns =
        static_cast<double>(std::max<uint64_t>(snooped.dirty, 1) - 1) *
        cost(Exchange::dirty_snoop).wire_ns[static_cast<size_t>(Direction::d2h)];
    const double waiting = std::min(static_cast<double>(snooped.lines), schedule.exchanges);
    const double tracking_ns =
        (schedule.exchanges * schedule.latency_ns + waiting * snoop_ns) / link_.requests;
    const double added_ns = whole_ticks(
        std::max(std::max(before_ns, schedule.latency_ns + forwarding_ns) + snoop_ns, tracking_ns) -
        before_ns);
    schedule.duration[Cause::snoops] += added_ns;
    schedule.end_ns += added_ns;
    return added_ns;
}

void Timeline::wait_for(const Schedule &schedule, double most_ns) noexcept {
    const double wait_ns = std::min(schedule.end_ns - now_ns_, most_ns);
    if (wait_ns <= 0)
        return;
    const double whole_ns = schedule.end_ns - schedule.start_ns;
    now_ns_ += wait_ns;
    if (wait_ns == whole_ns) [[likely]] {
        elapsed_ += schedule.duration;
        return;
    }
    // The rest of the access is hidden behind other things, so its causes share this part.
    Breakdown part;
    for (size_t cause = 0; cause < cause_count; ++cause)
        part.ns[cause] = whole_ticks(schedule.duration.ns[cause] * (wait_ns / whole_ns));
    const auto &causes = schedule.duration.ns;
    part.ns[std::ranges::max_element(causes) - causes.begin()] += wait_ns - part.total_ns();
    elapsed_ += part;
}

void Timeline::spend(Cause cause, double ns) noexcept {
    if (link_.timed == 0)
        return;
    elapsed_[cause] += whole_ticks(ns);
    now_ns_ += whole_ticks(ns);
}

} // namespace softhfi::cxl
