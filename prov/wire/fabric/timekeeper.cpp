// The calls into the provider, and the turns with the driver.
#include "prov/wire/fabric/timekeeper.hpp"

#include "prov/base/error.hpp"
#include "prov/base/job_key.hpp"
#include "prov/base/json.hpp"
#include "prov/base/launcher.hpp"
#include "prov/base/log.hpp"

#include <thread>

namespace softhfi::wire {
namespace {

using namespace std::chrono_literals;
using packet::Record;
using packet::Resume;
using packet::Wait;

// An MPI may take several rounds of its progress to finish something without a packet.
constexpr int polls_before_sleep = 24;
constexpr int polls_after_nudge = 512;

constexpr Ticks longest_blindness = 50us; // of a caller that polls
constexpr int blindness_share = 32;

// A loop that has polled in vain this often, and done nothing else, is taken to go on for ever.
constexpr uint64_t hopeless_polls = 3'000'000;
constexpr uint64_t polls_worth_a_nap = 200;

// Shorter stretches within MPI are its work on messages, which the host's costs include.
constexpr Time least_computing_in_mpi = 20us;

constexpr Ticks automatic_progress_delay = 10us;
constexpr Ticks least_timer = 100ns;

Ticks ticks_of(Time time) noexcept {
    return time >= std::chrono::floor<Time>(never) ? never : Ticks(time);
}

} // namespace

Timekeeper &Timekeeper::of_process() {
    static std::atomic<Timekeeper *> current{nullptr};
    Timekeeper *keeper = current.load();
    if (keeper != nullptr && keeper->generation_ == fork_generation())
        return *keeper;
    auto made = std::make_unique<Timekeeper>();
    return current.compare_exchange_strong(keeper, made.get()) ? *made.release() : *keeper;
}

bool Timekeeper::try_lock() noexcept {
    if (!mutex_.try_lock())
        return false;
    holder_.store(pthread_self(), std::memory_order_relaxed);
    depth_ = 1;
    return true;
}

void Timekeeper::lock() noexcept {
    if (holder_.load(std::memory_order_relaxed) == pthread_self()) {
        ++depth_;
        return;
    }
    if (try_lock())
        return;
    // Either we see that the holder waits, or wait() sees us.
    ++contenders_;
    if (const uint32_t turn = interruptible_turn_.load(); turn != 0)
        link_->interrupt(turn);
    mutex_.lock();
    --contenders_;
    holder_.store(pthread_self(), std::memory_order_relaxed);
    depth_ = 1;
}

void Timekeeper::unlock() noexcept {
    if (--depth_ > 0)
        return;
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
    if (contenders_.load(std::memory_order_relaxed) > 0)
        sched_yield(); // or a thread that polls would be back before the other has woken
}

void Timekeeper::add(Gate &gate) {
    const Lock held(*this);
    gates_.push_back(&gate);
    gate.observe(*this);
}

void Timekeeper::remove(Gate &gate) noexcept {
    const Lock held(*this);
    std::erase(gates_, &gate);
}

DriverLink &Timekeeper::join(const Parameters &parameters) {
    if (link_ && link_->fabric() == parameters.fabric && live())
        return *link_;
    if (link_ && link_->has_endpoints())
        throw Error(EINVAL, !live() ? "the fabric model has ended"
                                    : "a process can be on only one fabric, and this is on \"" +
                                          link_->fabric() + '"');
    attach_to_clock();
    const bool starting = user_ != nullptr && user_->has_mpi();
    link_ = std::make_unique<DriverLink>(
        parameters.fabric, packet::Join{.rank = launcher_rank().value_or(packet::Join::no_rank),
                                        .job = JobKey(parameters.job_key).jkey(),
                                        .starting = starting});
    try {
        start_stand_in();
    } catch (...) {
        link_ = nullptr;
        throw;
    }
    const packet::Welcome &welcome = link_->welcome();
    now_ = latest_turn_.horizon = looked_at_ = left_at_ = welcome.now;
    for (auto &[id, strand] : strands_)
        strand.time = now_;
    turn_ = 1;
    ended_at_.reset();
    phase_ = starting ? Phase::starting : Phase::program;
    replay_ = Replay(link_->recording());
    variations_ = Rng(Rng(welcome.exploration).next() + welcome.rank);
    end_streak();
    if (user_ == nullptr)
        note(packet::Caveat::no_mpi);
    return *link_;
}

Time Timekeeper::now() const noexcept {
    const Time modelled = std::chrono::floor<Time>(now_);
    if (live())
        return modelled;
    const Time wall = SteadyClock().now();
    ended_at_ = ended_at_.value_or(wall);
    return modelled + (wall - *ended_at_);
}

void Timekeeper::note(packet::Caveat caveat) noexcept {
    const auto value = static_cast<uint32_t>(caveat);
    if (live() && std::exchange(caveats_, caveats_ | 1U << value) != caveats_)
        link_->post({.time = now_, .kind = Record::Kind::caveat, .value = value});
}

bool Timekeeper::measures() const noexcept {
    return live() && phase_ == Phase::program &&
           link_->welcome().compute == packet::Compute::measured;
}

Timekeeper::Strand &Timekeeper::own_strand() noexcept {
    constexpr size_t most_unchecked = 64;
    clockid_t id{};
    pthread_getcpuclockid(pthread_self(), &id);
    if (strand_ != nullptr && id == strand_id_)
        return *strand_;
    const Strand fresh = strand_ != nullptr
                             ? Strand{{id, strand_->watch.lap_began()}, strand_->time}
                             : Strand{{id, SteadyClock().now()}, now_};
    if (strands_.size() % most_unchecked == 0 && !strands_.contains(id))
        std::erase_if(strands_, [](const auto &each) { return !read_cpu_clock(each.first); });
    if (strand_ != nullptr && phase_ == Phase::program) {
        threaded_ = true;
        note(packet::Caveat::threads);
    }
    strand_id_ = id;
    return *(strand_ = &strands_.try_emplace(id, fresh).first->second);
}

// Charges what the thread has computed since it last left us, and returns that.
Time Timekeeper::lap(Strand &strand) noexcept {
    const bool helped = user_ != nullptr && !threaded_;
    const Time length = strand.watch.lap(helped ? user_->other_threads : nullptr);
    if (!measures())
        return length;
    if (strand.call == nullptr) {
        compute(strand, length);
        strand.unrecorded += length;
    } else if (length >= least_computing_in_mpi && !threaded_) { // threads spin on each other
        strand.in_mpi += length;
    }
    return length;
}

void Timekeeper::lap_without_charge(Strand &strand) noexcept {
    strand.watch.lap(user_ != nullptr && !threaded_ ? user_->other_threads : nullptr);
}

void Timekeeper::compute(Strand &strand, Time measured) noexcept {
    const auto modelled = std::chrono::duration_cast<Ticks>(
        std::chrono::duration<double, std::nano>(measured) / link_->welcome().costs.cpu_speed);
    strand.time += modelled;
    spent_.computing += modelled;
}

void Timekeeper::spend(Ticks cost) noexcept {
    now_ += cost;
    spent_.software += cost;
}

void Timekeeper::charge_packet(Ticks cost, packet::Opcode opcode) noexcept {
    if (opcode != packet::Opcode::ack && opcode != packet::Opcode::error_check)
        vain_polls_ = 0;
    spend(cost);
    talked_ = productive_ = true;
    end_streak();
}

void Timekeeper::end_streak() noexcept {
    streak_ = {.began = now_, .before_sleep = polls_before_sleep};
}

void Timekeeper::polled(bool productive) noexcept {
    polled_ = true;
    productive_ |= productive;
}

// The program may not call again for long, so the driver gets our packets, and our time.
void Timekeeper::hand_in() noexcept {
    if (!link_->holds_packets())
        return;
    link_->post(Record::of(Record::Kind::advance, now_));
    link_->flush();
}

void Timekeeper::entering() noexcept {
    lock();
    if (depth_ > 1 || !live())
        return;
    Strand &strand = own_strand();
    if (measures())
        lap(strand);
    catch_up(strand.time);
    polled_ = productive_ = false;
}

void Timekeeper::left() noexcept {
    if (depth_ == 1 && live()) {
        Strand &strand = own_strand();
        if (productive_)
            end_streak();
        else if (polled_)
            after_empty_poll(strand);
        strand.time = left_at_ = now_;
        if (strand.call == nullptr)
            hand_in();
        if (measures())
            lap_without_charge(strand);
    }
    unlock();
}

void Timekeeper::after_empty_poll(Strand &strand) noexcept {
    if (phase_ == Phase::starting && !talked_)
        return; // it waits only for the launcher
    const bool in_program = phase_ == Phase::program;
    if (in_program && strand.call == nullptr)
        return poll_once();
    if (in_program && strand.call->kind == call_tests)
        return; // enter_mpi() has polled for it
    if (--streak_.before_sleep > 0)
        return;
    if (in_program && threaded_)
        nap();
    else
        sleep(strand);
}

// Sleeping might keep other threads out for good, since an MPI may hold a lock while it polls. The
// naps are short, so that the clock does not run away from a thread that is about to send.
void Timekeeper::nap() noexcept {
    vain_polls_ += polls_worth_a_nap;
    wait_until(now_ + std::clamp<Ticks>((now_ - streak_.began) / 8, 1us, 16us));
    streak_.before_sleep = polls_before_sleep;
}

void Timekeeper::poll_once() noexcept {
    now_ += link_->welcome().costs.poll;
    if (now_ - looked_at_ >= std::min((now_ - streak_.began) / blindness_share, longest_blindness))
        wait_until(now_);
}

// Learns what has arrived by that time, or by the first arrival before it, and acts on it.
void Timekeeper::wait_until(Ticks time) noexcept {
    const MpiCall *call = strand_->call;
    const bool hopeless = vain_polls_ >= hopeless_polls && call != nullptr &&
                          (call->kind != call_tests || call->repeats);
    const bool settled = hopeless && wait_for_event(Stance::timed).until == never;
    wait({.from = now_, .until = time, .stance = settled ? Stance::spinning : Stance::timed});
    make_progress();
}

Wait Timekeeper::wait_for_event(Stance stance) noexcept {
    Timers timers;
    for (Gate *gate : gates_)
        timers.include(gate->client().timers());
    return {.from = now_,
            .until = std::max(std::min(ticks_of(timers.work), adapter_due_), now_ + least_timer),
            .keepalive = std::max(ticks_of(timers.keepalive), now_ + least_timer),
            .stance = stance};
}

void Timekeeper::sleep(const Strand &strand) noexcept {
    Wait request = wait_for_event(Stance::blocked);
    request.fruitless = std::exchange(streak_.slept, true);
    const Ticks waited = now_ - streak_.began;
    if (phase_ == Phase::finishing)
        request.stance = Stance::finished;
    else if (phase_ != Phase::program || strand.awaits_launcher)
        request.stance = Stance::launcher;
    else if (strand.call->kind == call_file || strand.call->kind == call_starts_io ||
             (strand.call->kind == call_window && link_->welcome().shares_host))
        request.glance = now_ + std::max<Ticks>(200ns, waited / 16);
    else
        request.glance = now_ + std::max<Ticks>(1ms, waited);

    const Resume why = wait(request);
    if (why == Resume::released)
        phase_ = Phase::ended;
    make_progress();
    streak_.before_sleep = why == Resume::nudged && request.stance == Stance::blocked
                               ? polls_after_nudge
                               : polls_before_sleep;
}

Ticks Timekeeper::progress_due() const noexcept {
    if (adapter_ != nullptr)
        return now_;
    const bool automatic = user_ == nullptr && std::ranges::any_of(gates_, &Gate::auto_progress);
    const Ticks delay =
        automatic ? automatic_progress_delay : link_->welcome().costs.progress_delay;
    return std::max(now_, left_at_ + delay);
}

// Brings the provider up to the program's time. Once the program has been away for long enough, a
// progress thread would have dealt with each packet and timer as it came.
void Timekeeper::catch_up(Ticks time) noexcept {
    const packet::Spent before = spent_;
    while (time > now_ && live() && progress_due() < time) {
        Wait request = wait_for_event(Stance::timed);
        request.from = progress_due();
        request.until = std::clamp(std::min(request.until, request.keepalive), request.from, time);
        wait(request);
        make_progress();
    }
    spent_ = before;
    now_ = std::max(now_, time);
}

// The same, and the model and the other processes get there too.
void Timekeeper::sleep_until(Ticks time) noexcept {
    catch_up(time);
    const Ticks looked_at = looked_at_; // the program makes no call, so it sees nothing new
    if (live())
        wait({.from = now_, .until = now_});
    looked_at_ = looked_at;
}

Resume Timekeeper::wait(Wait request) noexcept {
    request.until = std::min(request.until, std::max(request.from, link_->first_waking()));
    if (request.until < std::min({latest_turn_.horizon, request.keepalive, request.glance}) &&
        request.stance != Stance::away) {
        now_ = looked_at_ = request.until;
        return Resume::due;
    }
    request.spent = spent_;
    if (user_ != nullptr && (request.fruitless || request.stance == Stance::spinning))
        request.may_call = user_->others_may_call(request.stance != Stance::spinning);
    for (;;) {
        if (request.stance != Stance::timed && request.stance != Stance::spinning) {
            interruptible_turn_ = turn_;
            if (contenders_ > 0)
                link_->interrupt(turn_);
        }
        const std::optional<DriverLink::Resumed> resumed = link_->wait(now_, request);
        interruptible_turn_ = 0;
        if (!resumed)
            return Resume::interrupted;
        turn_ = std::max(turn_ + 1, 1U);
        if (resumed->why != Resume::describe) {
            now_ = looked_at_ = resumed->now;
            latest_turn_ = resumed->turn;
            return resumed->why;
        }
        describe();
    }
}

// Every domain makes progress, so that it does not matter which of them the program polls next.
void Timekeeper::make_progress() noexcept {
    for (Gate *gate : gates_) {
        if (!gate->seize())
            continue;
        while (gate->client().full_progress()) {
        }
        gate->release();
    }
    serve_adapter();
}

void Timekeeper::serve_adapter() noexcept {
    if (adapter_ == nullptr)
        return;
    const AdapterTurn turn = adapter_(now().count());
    adapter_woke_program_ |= turn.wakes_program;
    adapter_due_ = turn.has_timers ? now_ + 1ms : never;
}

void Timekeeper::describe() noexcept try {
    const MpiCall *call = strand_->call;
    JsonObject about;
    about.add("call", call != nullptr ? call->name : "");
    if (call != nullptr && call->probes)
        about.add("source", call->source).add("tag", call->tag);
    std::string text = '[' + about.text();
    for (Gate *gate : gates_)
        text += ',' + gate->client().report();
    text += ']';
    for (Bytes rest = std::as_bytes(std::span(text)); !rest.empty();) {
        const Bytes part = rest.first(std::min(rest.size(), packet::max_record_body));
        link_->post(Record::of(Record::Kind::report, now_), {{part}});
        rest = rest.subspan(part.size());
    }
} catch (const std::bad_alloc &) {
    warn("out of memory for the report of a deadlock");
}

void Timekeeper::linger() noexcept {
    constexpr Ticks step = 200us;
    const Lock held(*this);
    if (!live())
        return std::this_thread::sleep_for(step);
    Wait request = wait_for_event(Stance::timed);
    request.until = std::min(request.until, now_ + step);
    wait(request);
    Strand &strand = own_strand();
    strand.time = left_at_ = now_;
    lap_without_charge(strand);
}

bool Timekeeper::progress_exit(Gate &gate) noexcept {
    // The exit may have interrupted a call of this very thread.
    if (holder_.load() == pthread_self() || !gate.lock_control())
        return true;
    const bool done = gate.client().progress_exit();
    gate.unlock();
    const Lock held(*this);
    if (live())
        link_->flush();
    if (!done)
        linger();
    return done;
}

} // namespace softhfi::wire
