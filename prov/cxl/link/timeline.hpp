// The timed model: how long accesses would take on a real link. softhfi_cxl_time(7) gives its
// rules.
//
// The emulation moves the data at its own pace, and only tallies each access's exchanges. The
// timeline prices those tallies in the program's order, so the wall's time has no part in a result,
// and a stream of a million lines is priced as quickly as one miss.
//
//   now                 the last exchange leaves          the access ends
//    |<-- held back by the wire, windows, retries -->|<-- its latency -->|
#pragma once

#include "prov/base/rng.hpp"
#include "prov/cxl/link/breakdown.hpp"
#include "prov/cxl/link/work.hpp"

#include <vector>

namespace softhfi::cxl {

// Rounds to 1/1024 ns. Sums of such times are exact for two modelled hours, so the causes add up
// to the total, and a job's time does not depend on what the clock read when it began.
inline double whole_ticks(double ns) noexcept {
    constexpr double shift = 0x1p42;
    return (ns + shift) - shift;
}

// When an access ends, and why it takes so long.
struct Schedule {
    double start_ns = 0;
    double end_ns = 0;
    Breakdown duration;
    double latency_ns = 0; // of one of its exchanges
    double exchanges = 0;
};

class Timeline {
public:
    explicit Timeline(const LinkSettings &link);

    [[nodiscard]] double now_ns() const noexcept { return now_ns_; }
    [[nodiscard]] const Breakdown &elapsed() const noexcept { return elapsed_; }
    [[nodiscard]] const ExchangeCost &cost(Exchange exchange) const noexcept {
        return costs_[static_cast<size_t>(exchange)];
    }

    // Begins an access now, behind those that are under way. The clock does not move.
    Schedule start(const Work &work) noexcept;
    // Lengthens an access, once it is known which of its requests waited for snoops. Returns by how
    // much.
    double add_snoops(Schedule &schedule, Snooped snooped) const noexcept;
    // Moves the clock to the access's end, or by `most_ns` if that is less.
    void wait_for(const Schedule &schedule, double most_ns = HUGE_VAL) noexcept;
    void spend(Cause cause, double ns) noexcept;

    [[nodiscard]] uint64_t damaged_flits() const noexcept { return damaged_flits_; }
    [[nodiscard]] double replayed_flits() const noexcept {
        return static_cast<double>(damaged_flits_) * round_trip_ns_ / flit_ns_;
    }

private:
    // A limit on how many things are in flight: requests, evictions or a channel's messages.
    class Window {
    public:
        void resize(uint32_t places, double closest_ns, double longest_hold_ns);
        // How long after `now_ns` the last of them enters, or zero if none had to wait.
        double admit(double now_ns, double count, double spacing_ns, double hold_ns) noexcept;

    private:
        std::vector<double> free_ns_; // by place; empty if the wire is too slow to fill them
        size_t next_ = 0;
    };

    // One direction's wire. It is free at one time if only demands count, at a later one with
    // evictions, and at a still later one with retries. The differences go to those causes.
    struct Wire {
        double free_ns = 0;
        double free_with_evictions_ns = 0;
        double free_with_retries_ns = 0;
        double sound_flits = 0; // that will pass before the next is damaged
        std::array<Window, channel_count> credits;
    };

    // The sums over some exchanges.
    struct Load {
        double count = 0;
        double latency_ns = 0; // the longest
        std::array<double, 2> wire_ns{};
        std::array<double, 2> padding_ns{}; // the most
    };

    [[nodiscard]] Load load_of(const Work &work, uint32_t kinds) const noexcept;
    double held_by_credits(const Work &work, double busy_ns) noexcept;
    double held_by_engine(uint64_t descriptors) noexcept;
    double held_by_retries(const Load &load, double held_ns) noexcept;
    double draw_sound_flits() noexcept;

    LinkSettings link_;
    double flit_ns_;
    double byte_ns_;
    double round_trip_ns_; // of a credit, or of a request to send flits again
    std::array<ExchangeCost, exchange_count> costs_;
    std::array<Wire, 2> wires_; // by Direction
    Window requests_;
    Window evictions_;
    bool short_of_credits_ = false; // some channel can run out
    double engine_free_ns_ = 0;
    Rng rng_;
    uint64_t damaged_flits_ = 0;
    double now_ns_ = 0;
    Breakdown elapsed_;
};

} // namespace softhfi::cxl
