#pragma once

#include "util/fabric/driver/hosts.hpp"
#include "util/fabric/driver/pace.hpp"

#include <list>
#include <set>

namespace softhfi::fabric {

struct DriverSettings {
    HostProfile host = HostProfile::xeon();

    // A prediction runs as fast as it can, and finds deadlocks. All its processes must descend from
    // this one. The rest of these are for predictions alone.
    bool predicting = false;
    uint32_t ranks_per_host = 1;
    packet::Compute compute = packet::Compute::measured;
    uint64_t exploration = 0;
    bool recording = false;
    bool tracing = false;
};

// Runs a model and real processes on one virtual clock: see packet/fabric_messages.hpp.
//
// It is a conservative simulation. The model runs up to the clock of the process that lags most,
// and a process is resumed when all that it can see by then is known. Unless computing is measured,
// one process runs at a time, in order of time and then of rank. Nothing then depends on the
// machine, not even what the ranks do through files or shared memory.
//
// Time passes only when something needs it to: a packet, a timer, or a process's own clock.
//
// The members are in three files: driver.cpp moves time, driver_records.cpp reads what processes
// send, and driver_stalls.cpp finds out what to do when time cannot move.
class Driver {
public:
    using Delay = std::optional<WallClock::duration>; // empty: until a process sends something

    Driver(Model &model, const DriverSettings &settings, JobObserver &observer);

    [[nodiscard]] size_t attached() const noexcept { return hosts_.attached(); }
    [[nodiscard]] Ticks now() const noexcept { return known_; }
    [[nodiscard]] const std::list<Process> &processes() const noexcept { return processes_; }

    Process &join(Connection &connection, const packet::Join &request); // may throw a Failure
    bool receive(Process &process, Bytes message);                      // false if it is garbled
    void drop(Process &process);
    void after_command(); // of an operator's, which may have changed or run the model

    // Does what can be done now, and says when to be called again.
    Delay advance();

private:
    struct Wake {
        Ticks time;
        uint32_t rank;
        uint64_t serial;
        Process *process;

        bool operator<(const Wake &other) const noexcept {
            return std::tie(time, rank, serial) < std::tie(other.time, other.rank, other.serial);
        }
    };
    enum class Ran : uint8_t { nowhere, somewhere, for_long, too_fast };

    [[nodiscard]] bool one_at_a_time() const noexcept {
        return settings_.compute != packet::Compute::measured;
    }
    [[nodiscard]] bool needs_time() const noexcept { return !wakes_.empty() || hosts_.busy(); }
    void set_wakes(Process &process, Ticks wake, Ticks soft);
    void end_wait(Process &process, packet::Resume why);
    void on_waking(Process &process, Ticks time);
    void update_running(Process &process);
    Ran run_model();
    bool run_until(Ticks goal, bool carrying);
    bool resume_due();
    void resume(Process &process, Ticks time, packet::Resume why);

    NodeId place(uint32_t rank) const;
    void welcome(Process &process);
    bool take(Process &process, packet::Record record, Bytes body);
    void open(Process &process, const packet::Record &request, Bytes virtual_fabric);
    void on_wait(Process &process, const packet::Wait &wait);
    void on_interrupt(Process &process);
    void release_barrier(uint16_t job, Stance stance);

    Delay stalled();
    Delay ask_running();
    void ask(Process &process);
    void ring(const Process &process, packet::Bell::Kind kind) const;
    bool has_overrun(Process &process);
    bool job_is_quiet();
    [[nodiscard]] bool is_held_away(const Process &process) const noexcept;
    [[nodiscard]] bool is_at_stop() const;
    Delay admit_returned();
    Delay wake_launchers();
    Delay idle();
    bool nudge();
    [[nodiscard]] bool all_stuck() const noexcept;
    void describe_all();
    void note(const Process &process, packet::Caveat caveat);

    Model &model_;
    DriverSettings settings_;
    JobObserver &observer_;
    Hosts hosts_;
    std::optional<Pace> pace_;
    std::vector<std::vector<NodeId>> places_; // the hosts for jobs, each with its HFIs
    std::list<Process> processes_;
    uint64_t joined_ = 0;
    uint32_t unranked_ = 0;
    packet::Turn turn_;

    Ticks known_{};                  // every event before this has happened
    Ticks latest_{};                 // time is certain to get here
    std::vector<Process *> running_; // those that hold the model back
    std::set<Wake> wakes_;
    std::set<Wake> softs_;

    // While a rank waits outside the provider, the model stops now and then to see if it is back.
    Ticks checkpoint_ = never;
    Ticks away_since_ = never;
    bool quiet_ = false; // the job has been found asleep, and nobody has been resumed since
    std::optional<WallClock::time_point> restless_since_;
    bool repeatable_ = true;

    uint64_t happenings_ = 1;      // waits that came after something had been done
    uint64_t confirmed_ = 0;       // that count, as of the last look for a deadlock
    size_t launchers_waiting_ = 0; // such waits since they were last ended
    WallClock::time_point launchers_due_;
    WallClock::time_point nudges_due_;
    std::optional<WallClock::time_point> idle_since_;
    bool suspect_spinning_ = false;
    bool lost_a_rank_ = false;
    enum class Verdict : uint8_t { none, describing, given } verdict_ = Verdict::none;
};

} // namespace softhfi::fabric
