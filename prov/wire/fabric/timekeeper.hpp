#pragma once

#include "prov/base/gate.hpp"
#include "prov/base/list.hpp"
#include "prov/base/parameters.hpp"
#include "prov/base/rng.hpp"
#include "prov/wire/fabric/driver_link.hpp"
#include "prov/wire/fabric/replay.hpp"
#include "prov/wire/fabric/stopwatch.hpp"

#include <mutex>

extern "C" {
#include "prov/base/clock_hook.h"
}

namespace softhfi::wire {

// The virtual clock of a process on a modelled fabric. It observes every gate, so it sees each call
// into the provider, and it lets one thread in at a time.
//
// The program's computing moves its own time on. The provider's time follows at the next call, and
// in between does what a progress thread would have done. Packets are charged to both.
//
// It waits for the driver only to learn what has arrived, and only between calls:
// - A poll that may be one of many takes a poll's time. The longer nothing comes, the more rarely
//   it really looks, so a packet is seen late by at most a 32nd of the wait.
// - In a call of MPI that must wait, polls take no time, and it soon sleeps until its next event.
//
// The members are in three files: timekeeper.cpp has the turns with the driver, timekeeper_mpi.cpp
// what libsofthfi-clock.so calls, and timekeeper_stand_in.cpp the thread that answers the bell.
class Timekeeper final : public Clock, public Gate::Observer {
public:
    // A thread sleeps on a wait object while this lasts. The model goes on until `woken` holds.
    class Sleeper : public Hook<> {
    public:
        explicit Sleeper(std::function<bool()> is_woken) noexcept;
        Sleeper(const Sleeper &) = delete;
        Sleeper &operator=(const Sleeper &) = delete;
        ~Sleeper();

        const std::function<bool()> woken;
    };

    static Timekeeper &of_process(); // a child of fork() gets a new one

    void add(Gate &gate);
    void remove(Gate &gate) noexcept;

    // These are for a caller that holds an observed gate.

    DriverLink &join(const Parameters &parameters); // unless it has already; throws
    uint32_t new_endpoint() noexcept { return endpoints_made_++; }
    // If the model ends, this goes on at the wall's pace, so that timers still expire.
    [[nodiscard]] Time now() const noexcept override;
    [[nodiscard]] Ticks stamp() const noexcept { return now_; }
    [[nodiscard]] Ticks looked_at() const noexcept { return looked_at_; }
    void charge_packet(Ticks cost, packet::Opcode opcode) noexcept;
    void polled(bool productive) noexcept override;

    // These are for one that holds none.

    void linger() noexcept; // lets some time pass, or less if a packet comes
    bool progress_exit(Gate &gate) noexcept;

private:
    using Stance = packet::Wait::Stance;
    enum class Phase : uint8_t { starting, program, finishing, ended };

    // A thread that has called.
    struct Strand {
        Stopwatch watch;
        Ticks time; // the program's own
        const MpiCall *call = nullptr;
        Ticks call_began{};
        bool awaits_launcher = false;
        Time in_mpi{};     // computed within the call
        Time unrecorded{}; // computed since the last entry of the recording
    };
    // The polls that have found nothing, since anything last happened.
    struct Streak {
        Ticks began{};
        int before_sleep = 0;
        bool slept = false;
    };
    struct TeamMark {
        Ticks time;
        Time others_cpu;
    };
    class Lock;

    void lock() noexcept;
    bool try_lock() noexcept;
    void unlock() noexcept;
    [[nodiscard]] bool live() const noexcept { return link_ && !link_->ended(); }
    [[nodiscard]] bool measures() const noexcept;
    Strand &own_strand() noexcept;
    Time lap(Strand &strand) noexcept;
    void lap_without_charge(Strand &strand) noexcept;
    void compute(Strand &strand, Time measured) noexcept;
    void spend(Ticks cost) noexcept;
    void end_streak() noexcept;
    void hand_in() noexcept;
    void note(packet::Caveat caveat) noexcept;

    void entering() noexcept override;
    void left() noexcept override;
    void after_empty_poll(Strand &strand) noexcept;
    void poll_once() noexcept;
    void wait_until(Ticks time) noexcept;
    void nap() noexcept;
    void sleep(const Strand &strand) noexcept;
    void catch_up(Ticks time) noexcept;
    void sleep_until(Ticks time) noexcept;
    [[nodiscard]] Ticks progress_due() const noexcept;
    [[nodiscard]] packet::Wait wait_for_event(Stance stance) noexcept;
    packet::Resume wait(packet::Wait request) noexcept;
    void make_progress() noexcept;
    void serve_adapter() noexcept;
    void describe() noexcept;

    void attach_to_clock();
    Time charge_site(Strand &strand, uint32_t site, const MpiCall *call) noexcept;
    void charge_entry(Strand &strand, packet::ComputeEntry entry) noexcept;
    void count_test(Time gap) noexcept;
    void keep_up_with_team(Strand &strand) noexcept;
    void fail_run(const std::string &text) noexcept;
    void adopt(Time elapsed) noexcept;
    void enter_mpi(const MpiCall &call) noexcept;
    void leave_mpi() noexcept;
    ClockBases start_program() noexcept;
    ClockBases start_alone() noexcept;
    bool finish_program() noexcept;
    int64_t read_clock(uint32_t site) noexcept;
    bool let_pass(Time length, bool slept) noexcept;
    bool limit_wait(Time elapsed) noexcept;
    bool yield(uint32_t site) noexcept;
    bool send_synchronises() noexcept;

    void start_stand_in();
    void answer_bells(const Descriptor &bell, const DriverLink *link) noexcept;
    void stay_away() noexcept;

    // Whoever holds `mutex_` may use the rest. `depth_` counts its calls within each other.
    std::mutex mutex_;
    std::atomic<pthread_t> holder_{};
    unsigned depth_ = 0;
    std::atomic<unsigned> contenders_{0};
    std::atomic<uint32_t> interruptible_turn_{0}; // while the holder waits for no set time
    std::atomic<int64_t> published_ns_{0};
    const unsigned generation_ = fork_generation();

    std::unique_ptr<DriverLink> link_;
    std::vector<Gate *> gates_;
    uint32_t endpoints_made_ = 0;
    uint32_t turn_ = 1;
    packet::Turn latest_turn_;
    Ticks now_{};       // the provider's time, before which it will stamp nothing
    Ticks looked_at_{}; // what arrived by then may be handed over
    Ticks left_at_{};   // when the program last called
    mutable std::optional<Time> ended_at_; // by the wall
    packet::Spent spent_;
    Streak streak_;
    uint64_t vain_polls_ = 0; // with nothing done between them, whatever keepalives have passed
    std::optional<TeamMark> team_mark_; // in a loop of tests
    bool polled_ = false;               // in this call
    bool productive_ = false;           // in this call
    bool talked_ = false;               // it has sent or received

    std::map<clockid_t, Strand> strands_;
    Strand *strand_ = nullptr; // the latest
    clockid_t strand_id_{};
    std::atomic<bool> threaded_{false};
    List<Sleeper> sleepers_;
    Descriptor doorbell_; // wakes the stand-in for a Sleeper

    Adapter *adapter_ = nullptr; // the verbs library
    Ticks adapter_due_ = never;
    bool adapter_woke_program_ = false; // The model waits until it calls, or sleeps again.

    const ClockUser *user_ = nullptr; // null in a program that has neither MPI nor verbs
    Phase phase_ = Phase::program;
    Ticks started_at_{};
    uint64_t clock_reads_ = 0; // since the last call
    uint64_t tests_in_a_row_ = 0;
    Ticks wait_limit_ = never; // of the program's wait outside the provider
    Replay replay_;
    Rng variations_{0};
    unsigned caveats_ = 0;
};

class Timekeeper::Lock {
public:
    explicit Lock(Timekeeper &keeper) noexcept : keeper_(keeper) { keeper.lock(); }
    Lock(const Lock &) = delete;
    Lock &operator=(const Lock &) = delete;
    ~Lock() { keeper_.unlock(); }

private:
    Timekeeper &keeper_;
};

} // namespace softhfi::wire
