// What libsofthfi-clock.so calls: see base/clock_hook.h.
#include "prov/wire/fabric/timekeeper.hpp"

#include <dlfcn.h>

namespace softhfi::wire {
namespace {

using namespace std::chrono_literals;
using packet::Record;

constexpr Ticks clock_read_cost = 25ns; // so that a loop which waits for the clock ends
constexpr uint64_t clock_reads_between_looks = 1024;
constexpr uint64_t tests_between_team_checks = 256;
constexpr Time longest_tight_gap = 300ns;
constexpr Ticks longest_unseen = 10us; // a call that need not wait still looks this often

// What a seed of --explore holds for all ranks.
struct Exploration {
    explicit Exploration(uint64_t seed) noexcept {
        if (seed == 0)
            return;
        // Any three seeds in a row have each kind of buffering.
        unbuffered = std::array{0.5, 0.0, 1.0}[seed % 3];
        Rng rng(seed);
        collectives_synchronise = unbuffered == 1 || rng.chance(0.25);
        stalled = std::array{0.05, 0.2, 0.5}[rng.below(3)];
    }

    double unbuffered = 0; // the share of the standard sends
    double stalled = 0;    // the share of the calls
    bool collectives_synchronise = false;
};

// From 100 ns to 13 ms, with as many of each order of magnitude.
Ticks draw_stall(Rng &rng) noexcept {
    return Ticks(100ns) * (int64_t{1} << rng.below(17)) * (1000 + rng.below(1000)) / 1000;
}

} // namespace

void Timekeeper::attach_to_clock() {
    static constexpr ClockKeeper keeper{
        .adopt = [](int64_t ns) { of_process().adopt(Time(ns)); },
        .enter = [](const MpiCall *call) { of_process().enter_mpi(*call); },
        .leave = [] { of_process().leave_mpi(); },
        .start = [] { return of_process().start_program(); },
        .start_alone = [] { return of_process().start_alone(); },
        .set_adapter =
            [](Adapter *adapter) {
                const Lock held(of_process());
                of_process().adapter_ = adapter;
                of_process().adapter_due_ = never;
            },
        .finish = [] { return of_process().finish_program(); },
        .now_ns = [](uint32_t site) { return of_process().read_clock(site); },
        .published_ns = [] { return of_process().published_ns_.load(); },
        .sleep = [](int64_t ns) { return of_process().let_pass(Time(ns), false); },
        .pass = [](int64_t ns) { return of_process().let_pass(Time(ns), true); },
        .limit_wait = [](int64_t ns) { return of_process().limit_wait(Time(ns)); },
        .yield = [](uint32_t site) { return of_process().yield(site); },
        .await_launcher =
            [] {
                const Lock held(of_process());
                of_process().own_strand().awaits_launcher = true;
            },
        .send_synchronises = [] { return of_process().send_synchronises(); },
        .collectives_synchronise =
            [] {
                return Exploration(of_process().link_->welcome().exploration)
                    .collectives_synchronise;
            },
    };
    const auto attach = reinterpret_cast<decltype(&softhfi_attach_clock)>(
        dlsym(RTLD_DEFAULT, "softhfi_attach_clock"));
    user_ = attach != nullptr ? attach(&keeper) : nullptr;
}

void Timekeeper::fail_run(const std::string &text) noexcept {
    link_->post(Record::of(Record::Kind::failure, now_), {{std::as_bytes(std::span(text))}});
    link_->flush();
}

// `entry` has what was measured, and has been charged, if anything is measured.
void Timekeeper::charge_entry(Strand &strand, packet::ComputeEntry entry) noexcept try {
    const packet::Welcome &welcome = link_->welcome();
    const bool replaying = welcome.compute == packet::Compute::replayed;
    const auto rank = [&] { return "rank " + std::to_string(welcome.rank); };
    if (threaded_ && (welcome.recording || replaying))
        return fail_run(rank() + " calls MPI from several threads, so its computing can be neither "
                                 "recorded nor replayed");
    if (welcome.recording)
        link_->post(Record::of(Record::Kind::compute, now_), {{bytes_of(entry)}});
    if (!replaying)
        return;
    const std::optional<Time> recorded = replay_.next(entry.site, entry.closes != 0);
    if (!recorded)
        return fail_run(rank() + " has called " + strand.call->name +
                        " where the recording has something else");
    compute(strand, *recorded);
    if (replay_.has_carried_work())
        note(packet::Caveat::replay);
} catch (const std::bad_alloc &) {
    link_->end();
}

// Charges the computing that has led the program to this site, and returns what was measured.
Time Timekeeper::charge_site(Strand &strand, uint32_t site, const MpiCall *call) noexcept {
    const Time length = lap(strand);
    strand.call = call;
    const bool closes = call != nullptr && call->kind != call_tests;
    charge_entry(strand, {site, closes ? 1U : 0U, std::exchange(strand.unrecorded, {}).count()});
    return length;
}

// `gap` is how long the program has taken since its last call.
void Timekeeper::count_test(Time gap) noexcept {
    // An interrupt makes a long gap now and then, which must not hide a tight loop.
    constexpr uint64_t worth_of_a_long_gap = 20;
    if (clock_reads_ > 0)
        vain_polls_ = 0;
    else if (gap < longest_tight_gap)
        ++vain_polls_;
    else
        vain_polls_ -= std::min(vain_polls_, worth_of_a_long_gap);
}

// A thread may poll until the others have done their work. Its polls take far longer here than they
// would there, so its clock would fall behind theirs.
void Timekeeper::keep_up_with_team(Strand &strand) noexcept {
    constexpr Time least_noted = 1ms;
    const unsigned helpers = threaded_ ? 0 : user_->other_threads();
    if (helpers == 0)
        return;
    const Time others = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID).value_or(Time{}) -
                        read_cpu_clock(strand_id_).value_or(Time{});
    team_mark_ = team_mark_.value_or(TeamMark{strand.time, others});
    const Time worked = (others - team_mark_->others_cpu) / helpers;
    if (worked > least_noted)
        note(packet::Caveat::threads);
    const Time lag = std::chrono::floor<Time>(worked - (strand.time - team_mark_->time) *
                                                           link_->welcome().costs.cpu_speed);
    if (measures() && lag > Time{}) {
        compute(strand, lag);
        strand.unrecorded += lag;
    }
}

void Timekeeper::adopt(Time elapsed) noexcept {
    const Lock held(*this);
    Strand &strand = own_strand();
    strand.time = std::max<Ticks>(now_, started_at_ + elapsed);
    lap_without_charge(strand);
}

void Timekeeper::enter_mpi(const MpiCall &call) noexcept {
    const Lock held(*this);
    if (!live() || phase_ != Phase::program)
        return;
    Strand &strand = own_strand();
    const Ticks computed = spent_.computing;
    const Time gap = charge_site(strand, call.site, &call);
    // The way round a tight loop of tests takes time, but is a part of the wait.
    if (measures() && call.kind == call_tests && tests_in_a_row_ > 0 && gap < longest_tight_gap)
        spent_.computing = computed;
    strand.call_began = strand.time;
    const Exploration exploration(link_->welcome().exploration);
    if (call.kind != call_tests && variations_.chance(exploration.stalled))
        strand.time += draw_stall(variations_);
    if (call.kind == call_tests && ++tests_in_a_row_ % tests_between_team_checks == 0)
        keep_up_with_team(strand);
    catch_up(strand.time);
    if (call.kind == call_tests) {
        count_test(gap);
        poll_once();
    } else {
        vain_polls_ = tests_in_a_row_ = 0;
        team_mark_.reset();
        end_streak();
        if (now_ - looked_at_ > longest_unseen)
            wait_until(now_);
    }
    if (call.kind == call_starts_io)
        note(packet::Caveat::file_io);
    clock_reads_ = 0;
    strand.time = left_at_ = now_;
    lap_without_charge(strand);
}

void Timekeeper::leave_mpi() noexcept {
    const Lock held(*this);
    Strand &strand = own_strand();
    serve_adapter(); // It could not have its turns during a verb.
    adapter_woke_program_ = false;
    if (strand.call == nullptr)
        return;
    if (live() && phase_ == Phase::program) {
        if (adapter_ != nullptr)
            strand.time = std::max(strand.time, now_);
        lap(strand);
        const Time in_mpi = std::exchange(strand.in_mpi, {});
        if (strand.call->kind != call_tests) {
            compute(strand, in_mpi);
            charge_entry(strand, {~strand.call->site, 0, in_mpi.count()});
            end_streak();
        }
        if (link_->welcome().tracing && strand.call->kind != call_tests) {
            const std::string_view name = strand.call->name;
            Record record = Record::of(Record::Kind::span, strand.time);
            record.value = static_cast<uint32_t>(strand_id_);
            link_->post(record, {{bytes_of(strand.call_began), std::as_bytes(std::span(name))}});
        }
        hand_in();
    }
    strand.call = nullptr;
    strand.awaits_launcher = false;
    published_ns_ = std::chrono::floor<Time>(strand.time - started_at_).count();
    lap_without_charge(strand);
}

ClockBases Timekeeper::start_program() noexcept {
    const Lock held(*this);
    while (live() && wait(wait_for_event(Stance::started)) != packet::Resume::released)
        make_progress();
    ClockBases bases = start_alone();
    bases.realtime_s = latest_turn_.realtime_s;
    bases.monotonic_s = latest_turn_.monotonic_s;
    return bases;
}

ClockBases Timekeeper::start_alone() noexcept {
    const Lock held(*this);
    phase_ = Phase::program;
    spent_ = {};
    Strand &strand = own_strand();
    threaded_ = false;
    strand.time = started_at_ = left_at_ = now_;
    end_streak();
    lap_without_charge(strand);
    const auto next_second = [](clockid_t clock) -> int64_t {
        timespec time{};
        clock_gettime(clock, &time);
        return time.tv_sec + 1;
    };
    return {next_second(CLOCK_REALTIME), next_second(CLOCK_MONOTONIC),
            measures() ? 1 / link_->welcome().costs.cpu_speed : 0};
}

bool Timekeeper::finish_program() noexcept {
    const Lock held(*this);
    if (live() && phase_ == Phase::program) {
        link_->post(Record::of(Record::Kind::end, now_), {{bytes_of(spent_)}});
        link_->flush();
        published_ns_ = std::chrono::floor<Time>(now_ - started_at_).count();
        phase_ = link_->welcome().predicting ? Phase::finishing : Phase::ended;
    }
    return !live() || phase_ == Phase::ended;
}

int64_t Timekeeper::read_clock(uint32_t site) noexcept {
    // A signal handler may have interrupted us.
    if (holder_.load(std::memory_order_relaxed) == pthread_self())
        return published_ns_;
    const Lock held(*this);
    if (!live())
        return (now() - std::chrono::floor<Time>(started_at_)).count();
    Strand &strand = own_strand();
    if (strand.call == nullptr) {
        charge_site(strand, site, nullptr);
        strand.time = std::max(strand.time, now_) + clock_read_cost;
        spent_.computing += clock_read_cost;
        // The program may be waiting for another rank to write a file or shared memory.
        if (++clock_reads_ % clock_reads_between_looks == 0 && !threaded_) {
            sleep_until(strand.time);
            lap_without_charge(strand);
        }
    }
    return published_ns_ = std::chrono::floor<Time>(strand.time - started_at_).count();
}

bool Timekeeper::let_pass(Time length, bool slept) noexcept {
    constexpr Time longest = 24h; // the clock holds less than a year
    if (holder_.load(std::memory_order_relaxed) == pthread_self())
        return false;
    const Lock held(*this);
    // Other threads could not call while this one waited for the model.
    if (!live() || (threaded_ && !slept) || length > longest)
        return false;
    // It may be sleeping until another thread is done, which takes real time.
    if (!slept && user_->others_may_call(false)) {
        note(packet::Caveat::threads);
        return false;
    }
    Strand &strand = own_strand();
    lap(strand);
    strand.time += length;
    ++clock_reads_;
    if (!threaded_)
        sleep_until(strand.time);
    strand.time = std::max(strand.time, now_);
    published_ns_ = std::chrono::floor<Time>(strand.time - started_at_).count();
    lap_without_charge(strand);
    return true;
}

bool Timekeeper::limit_wait(Time elapsed) noexcept {
    constexpr Time no_limit = 24h * 300;
    const Lock held(*this);
    wait_limit_ =
        elapsed < Time{} || elapsed > no_limit || threaded_ ? never : started_at_ + elapsed;
    return true;
}

bool Timekeeper::yield(uint32_t site) noexcept {
    if (threaded_ || holder_.load(std::memory_order_relaxed) == pthread_self())
        return false;
    const Lock held(*this);
    if (!live() || phase_ != Phase::program)
        return false;
    Strand &strand = own_strand();
    if (strand.call != nullptr) // it polls too
        return !strand.awaits_launcher;
    charge_site(strand, site, nullptr);
    catch_up(strand.time);
    poll_once();
    strand.time = now_;
    lap_without_charge(strand);
    return true;
}

bool Timekeeper::send_synchronises() noexcept {
    const Lock held(*this);
    return variations_.chance(Exploration(link_->welcome().exploration).unbuffered);
}

} // namespace softhfi::wire
