// The moving of time.
#include "util/fabric/driver/driver.hpp"

namespace softhfi::fabric {

using packet::Resume;

Driver::Driver(Model &model, const DriverSettings &settings, JobObserver &observer)
    : model_(model), settings_(settings), observer_(observer),
      hosts_(model, settings.host, !settings.predicting || settings.ranks_per_host > 1,
             settings.exploration, observer,
             [this](Process &process, Ticks time) { on_waking(process, time); }),
      known_(model.now()) {
    const Plan &plan = model.plan();
    if (!settings.predicting)
        pace_.emplace(plan.slowdown);
    for (const NodeId hfi : plan.job_hosts)
        places_.push_back({hfi});
    for (const NodeId hfi : plan.job_hosts.empty() ? plan.topology.hfis() : std::vector<NodeId>{})
        if (std::vector<NodeId> hfis = plan.topology.hfis_of(hfi); !hfis.empty())
            places_.push_back(std::move(hfis));
}

void Driver::after_command() {
    known_ = std::max(known_, model_.now());
    if (attached() > 0) // a trap may have to reach the manager
        latest_ = std::max(latest_, known_ + 2 * Hardware::retraining);
}

void Driver::set_wakes(Process &process, Ticks wake, Ticks soft) {
    const auto move = [&](std::set<Wake> &set, Ticks &time, Ticks to) {
        if (time == to)
            return;
        if (time != never)
            set.erase({time, process.rank, process.serial, &process});
        if ((time = to) != never)
            set.insert({time, process.rank, process.serial, &process});
    };
    move(wakes_, process.wake, wake);
    move(softs_, process.soft, soft);
}

// Its turn comes as soon as its own clock and the model's allow.
void Driver::end_wait(Process &process, Resume why) {
    process.why = why;
    set_wakes(process, std::max(process.clock, known_), never);
}

void Driver::on_waking(Process &process, Ticks time) {
    process.first_waking = std::min(process.first_waking, time);
    if (process.state == Process::State::waiting)
        set_wakes(process, std::min(process.wake, std::max(process.wait.from, time)), process.soft);
}

// A process without endpoints can send nothing.
void Driver::update_running(Process &process) {
    std::erase(running_, &process);
    if (process.state == Process::State::running && !process.endpoints.empty())
        running_.push_back(&process);
}

Driver::Delay Driver::advance() {
    const Delay launchers = wake_launchers();
    const auto or_sooner = [&](Delay delay) {
        return delay && launchers ? std::min(delay, launchers) : delay ? delay : launchers;
    };
    for (;;) {
        if (verdict_ != Verdict::none || suspect_spinning_ ||
            (one_at_a_time() && std::ranges::any_of(running_, &Process::is_timed)))
            return or_sooner(stalled());
        const Ran ran = run_model();
        if (ran == Ran::for_long) // an operator may be waiting
            return WallClock::duration{};
        if (resume_due() || ran == Ran::somewhere)
            continue;
        return or_sooner(ran == Ran::too_fast ? Pace::pause : stalled());
    }
}

Driver::Ran Driver::run_model() {
    Ticks goal = std::min(checkpoint_, needs_time() ? never : latest_);
    for (const Process *process : running_)
        goal = std::min(goal, process->clock);
    for (const std::set<Wake> *set : {&wakes_, &softs_})
        if (!set->empty())
            goal = std::min(goal, set->begin()->time);
    if (goal <= known_)
        return Ran::nowhere;

    const bool carrying = hosts_.fabric_carries();
    const Ticks from = known_;
    if (pace_)
        goal = std::min(goal, known_ + pace_->allowance(carrying));
    if (goal == known_)
        return Ran::too_fast;
    const bool done = run_until(goal, carrying);
    if (pace_)
        pace_->pay(known_ - from, carrying);
    observer_.advanced(known_);
    return done ? Ran::somewhere : Ran::for_long;
}

// Runs the events before `goal`, or fewer if they wake a process sooner, leave nothing to do, or
// change the pace. False if it stopped only because there were many.
bool Driver::run_until(Ticks goal, bool carrying) {
    constexpr unsigned most_events = 16384;
    Events &events = model_.simulator().events;
    for (unsigned count = 0; count < most_events; ++count) {
        if (!wakes_.empty())
            goal = std::min(goal, wakes_.begin()->time);
        if (!events.step(goal - Ticks(1))) {
            model_.run_until(goal - Ticks(1));
            known_ = goal;
            return true;
        }
        known_ = std::max(known_, model_.now());
        if (pace_ && hosts_.fabric_carries() != carrying)
            return true;
        if (!needs_time())
            goal = std::min(goal, std::max(latest_, model_.now() + Ticks(1)));
    }
    return false;
}

bool Driver::resume_due() {
    bool any = false;
    const auto may_go_on = [&] { return !any || !one_at_a_time() || !running_.back()->is_timed(); };
    // A soft deadline is resumed only once time has got there, and so comes first.
    for (; may_go_on() && !softs_.empty() && softs_.begin()->time <= known_;
         any = !running_.empty())
        resume(*softs_.begin()->process, known_, softs_.begin()->process->why);
    const Ticks reach = known_ + (one_at_a_time() ? Ticks(1) : hosts_.lookahead());
    for (; may_go_on() && !wakes_.empty() && wakes_.begin()->time < reach; any = !running_.empty())
        resume(*wakes_.begin()->process, wakes_.begin()->time, wakes_.begin()->process->why);
    return any;
}

void Driver::resume(Process &process, Ticks time, Resume why) {
    constexpr auto first_patience = 1ms;
    set_wakes(process, never, never);
    process.state = Process::State::running;
    process.clock = std::max({process.clock, time, known_});
    process.turn = std::max(process.turn + 1, 1U);
    process.first_waking = never;
    process.interrupted = false;
    process.patience = first_patience;
    process.ask_at = WallClock::now() + first_patience;
    process.cpu_at_first_ask.reset();
    update_running(process);
    latest_ = std::max(latest_, process.clock);
    quiet_ = false;

    turn_.horizon = known_ + hosts_.lookahead();
    packet::Record record = packet::Record::of(packet::Record::Kind::resume, process.clock);
    record.value = static_cast<uint32_t>(why);
    process.connection.post(record, bytes_of(turn_));
    process.connection.flush();
}

} // namespace softhfi::fabric
