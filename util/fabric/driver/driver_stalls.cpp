// What to do when time cannot move: a process keeps its turn, or all of them wait.
#include "prov/wire/local_socket.hpp"
#include "util/fabric/driver/driver.hpp"
#include "util/fabric/driver/process_states.hpp"

namespace softhfi::fabric {
namespace {

constexpr auto retry = 1ms;
constexpr auto least_computing = 300us;
constexpr auto longest_patience = 16ms;

} // namespace

void Driver::note(const Process &process, packet::Caveat caveat) {
    observer_.noted(process,
                    {.kind = packet::Record::Kind::caveat, .value = static_cast<uint32_t>(caveat)},
                    {});
}

Driver::Delay Driver::stalled() {
    if (verdict_ == Verdict::describing && running_.empty()) {
        verdict_ = Verdict::given;
        std::vector<const Process *> all;
        for (const Process &process : processes_)
            if (process.is_timed())
                all.push_back(&process);
        observer_.deadlocked(all);
    }
    if (verdict_ != Verdict::none)
        return std::nullopt;
    if (suspect_spinning_) { // each must show that it still spins
        const bool stuck = all_stuck();
        if (stuck && !running_.empty())
            return ask_running();
        suspect_spinning_ = false;
        if (stuck)
            describe_all();
        return WallClock::duration{};
    }
    if (!running_.empty())
        return ask_running();
    return is_at_stop() ? admit_returned() : idle();
}

// True if the model goes no further until every process has come to rest.
bool Driver::is_at_stop() const {
    return known_ >= checkpoint_ || std::ranges::any_of(processes_, [&](const Process &each) {
               return each.interrupted && is_held_away(each);
           });
}

Driver::Delay Driver::ask_running() {
    const bool work = needs_time() || latest_ > known_;
    const bool awaited =
        work || std::ranges::any_of(processes_, [](const Process &each) {
            return each.waits(Stance::blocked) || (each.waits(Stance::away) && each.interrupted);
        });
    const bool at_stop = is_at_stop();
    const auto now = WallClock::now();
    Delay delay;
    for (Process *process : std::vector(running_)) {
        const bool holds_back =
            process->clock <= known_ || ((at_stop || one_at_a_time()) && process->is_timed());
        // Without MPI, it may sleep on a descriptor for a packet or a timer that it already holds.
        if (!holds_back || !(process->is_timed() ? awaited || !process->has_mpi : work))
            continue;
        if (now >= process->ask_at) {
            process->patience =
                std::clamp<WallClock::duration>(process->patience * 3 / 2, retry, longest_patience);
            process->ask_at = now + process->patience;
            ask(*process);
        }
        const WallClock::duration rest =
            process->state == Process::State::absent ? 0ns : process->ask_at - now;
        delay = std::min(delay.value_or(rest), rest);
    }
    return delay;
}

void Driver::ring(const Process &process, packet::Bell::Kind kind) const {
    wire::send_locally(process.bell, bytes_of(packet::Bell{kind, process.turn}));
}

// Finds out why a process keeps its turn.
void Driver::ask(Process &process) {
    using Kind = packet::Bell::Kind;
    // Its threads take longer to look at, so that is left until it has used no CPU for a while.
    const auto used = cpu_time_of(process.pid);
    const auto before = std::exchange(process.cpu_at_last_ask, used);
    const bool still = before == used;
    // The bell itself costs it CPU time, which must not pass for computing.
    const bool is_computing = used && before && *used - *before > least_computing;
    const Activity activity = still ? activity_of(process.pid) : Activity::busy;
    if (activity == Activity::stopped) {
        if (settings_.predicting)
            return;
        process.state = Process::State::absent;
        return update_running(process);
    }
    const bool asleep = activity == Activity::asleep && (!settings_.predicting || job_is_quiet());
    if (!process.is_timed() || asleep || has_overrun(process))
        ring(process, Kind::go_away);
    else if (!one_at_a_time() && (activity == Activity::unknown || is_computing))
        ring(process, Kind::catch_up);
}

// A loop that waits for shared memory or a file, and calls nothing that we see, looks like
// computing. If that takes no modelled time, only its length can tell the two apart.
bool Driver::has_overrun(Process &process) {
    const auto used = cpu_time_of(process.pid);
    if (!used) // all that we know is that it has not moved its clock
        return process.patience >= longest_patience;
    process.cpu_at_first_ask = process.cpu_at_first_ask.value_or(*used);
    const std::chrono::milliseconds limit = !repeatable_                   ? 10ms
                                            : !settings_.predicting        ? 1s
                                            : settings_.ranks_per_host > 1 ? 5s
                                                                           : 30s;
    if (*used - *process.cpu_at_first_ask < limit)
        return false;
    if (settings_.predicting) {
        note(process, packet::Caveat::spin);
        repeatable_ = false;
    }
    return true;
}

// True if no process of the job can go on by itself, its launcher included. One look might miss a
// waking that passes from a process not yet seen to one that has been.
bool Driver::job_is_quiet() {
    constexpr int looks = 3;
    constexpr auto longest_restlessness = 10s;
    if (!repeatable_)
        return true;
    const std::vector<pid_t> pids = own_descendants();
    bool others_awake = false;
    for (int look = 0; look < looks && !others_awake; ++look) {
        for (const pid_t pid : pids) {
            const Activity activity = activity_of(pid);
            if (activity <= Activity::asleep)
                continue;
            const auto rank = std::ranges::find(processes_, pid, &Process::pid);
            if (rank != processes_.end() || activity == Activity::stopped) {
                restless_since_.reset();
                return activity == Activity::busy && has_overrun(*rank);
            }
            others_awake = true;
        }
    }
    if (!others_awake) {
        restless_since_.reset();
        return true;
    }
    // The command may have started something that has nothing to do with the ranks.
    restless_since_ = restless_since_.value_or(WallClock::now());
    if (WallClock::now() - *restless_since_ < longest_restlessness)
        return false;
    note(processes_.front(), packet::Caveat::stalled);
    repeatable_ = false;
    return true;
}

// The moment at which such a rank comes back depends on the machine, so it is let in only where the
// model has stopped for that, and the whole job has come to rest.
bool Driver::is_held_away(const Process &process) const noexcept {
    return settings_.predicting && process.is_timed() && process.waits(Stance::away) &&
           !process.wait.declared;
}

// The stops lie a sixteenth of the wait apart, so that is the most by which a rank is late.
Driver::Delay Driver::admit_returned() {
    if (!quiet_) { // once it is, the sockets must be read before we go on
        quiet_ = job_is_quiet();
        return quiet_ ? 0ms : retry;
    }
    bool any_left = false;
    for (Process &process : processes_) {
        if (is_held_away(process) && process.interrupted)
            end_wait(process, packet::Resume::interrupted);
        else
            any_left |= is_held_away(process);
    }
    checkpoint_ = any_left ? known_ + std::max<Ticks>(1us, (known_ - away_since_) / 16) : never;
    return 0ms;
}

// A process that waits for its launcher must poll for that on the wall's time.
Driver::Delay Driver::wake_launchers() {
    if (launchers_waiting_ == 0)
        return std::nullopt;
    const auto now = WallClock::now();
    if (now < launchers_due_)
        return launchers_due_ - now;
    launchers_waiting_ = 0;
    launchers_due_ = now + std::max<WallClock::duration>(retry, processes_.size() * 50us);
    for (Process &process : processes_) {
        if (!process.waits(Stance::launcher))
            continue;
        if (process.is_timed() && known_ > process.clock)
            note(process, packet::Caveat::launcher);
        if (process.why == packet::Resume::due)
            end_wait(process, packet::Resume::nudged);
    }
    return std::nullopt;
}

// A call of MPI may be able to go on without a packet, so each gets to look again before we
// conclude.
bool Driver::nudge() {
    constexpr unsigned most_nudges = 2;
    bool any = false;
    for (Process &process : processes_) {
        if (!process.waits(Stance::blocked) && !process.waits(Stance::finished))
            continue;
        if (std::exchange(process.nudged_in, happenings_) != happenings_)
            process.nudges = 0;
        if (process.nudges == most_nudges)
            continue;
        ++process.nudges;
        end_wait(process, packet::Resume::nudged);
        any = true;
    }
    return any;
}

bool Driver::all_stuck() const noexcept {
    bool any_in_program = false;
    for (const Process &process : processes_) {
        if (process.phase == Process::Phase::ended)
            continue;
        const packet::Wait &wait = process.wait;
        const bool sleeps = (process.waits(Stance::blocked) || process.waits(Stance::finished)) &&
                            process.wake == never && wait.fruitless;
        if (wait.may_call ||
            !(sleeps || (wait.stance == Stance::spinning && process.first_waking == never)))
            return false;
        any_in_program |= process.phase == Process::Phase::program;
    }
    // The launcher ends a job that has lost a rank, and says why.
    return any_in_program && !hosts_.busy() && !lost_a_rank_;
}

void Driver::describe_all() {
    verdict_ = Verdict::describing;
    for (Process &process : processes_)
        if (process.is_timed())
            resume(process, known_, packet::Resume::describe);
}

// Every process waits, and nothing is on its way.
Driver::Delay Driver::idle() {
    constexpr auto nudge_interval = 100ms;
    if (nudge())
        return 0ms;
    if (std::ranges::none_of(processes_, &Process::is_timed))
        return std::nullopt;
    const auto now = WallClock::now();
    if (settings_.predicting && all_stuck()) {
        if (!job_is_quiet())
            return retry;
        // The launcher may have answered somebody since the nudges.
        if (confirmed_ == happenings_)
            describe_all();
        else
            confirmed_ = ++happenings_;
        return 0ms;
    }
    // On a live fabric, a peer that is cut off or stopped must time out in the end.
    idle_since_ = idle_since_.value_or(now);
    if (!settings_.predicting && now - *idle_since_ >= nudge_interval &&
        std::ranges::any_of(processes_, [](const Process &each) {
            return each.state == Process::State::waiting && each.wait.keepalive != never;
        })) {
        latest_ = known_ + 10ms;
        return 0ms;
    }
    if (now < nudges_due_)
        return nudges_due_ - now;
    nudges_due_ = now + nudge_interval;
    ++happenings_;
    return 0ms;
}

} // namespace softhfi::fabric
