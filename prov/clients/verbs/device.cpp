#include "prov/clients/verbs/device.hpp"

#include "prov/clients/verbs/queue_pair.hpp"

#include <algorithm>

namespace softhfi::verbs {
namespace {

constexpr size_t places = 256; // of an endpoint

struct ProcessState {
    std::mutex mutex;
    std::weak_ptr<Device> device;
    ProcessState *inherited = nullptr; // A leak checker would report it otherwise.
};

// It is never destroyed, since a program may close its contexts in a static destructor.
ProcessState *process = new ProcessState;

Device *modelled_device = nullptr;

std::shared_ptr<Device> open_device() {
    const std::unique_ptr<const AdapterClock, void (*)(const AdapterClock *)> opening(
        adapter_clock(), [](const AdapterClock *clock) { clock->end_open(); });
    if (opening)
        opening->begin_open();
    return std::make_shared<Device>();
}

} // namespace

std::shared_ptr<Device> Device::of_process() {
    const std::lock_guard held(process->mutex);
    std::shared_ptr<Device> device = process->device.lock();
    if (device)
        return device;
    process->device = device = open_device();
    device->start();
    [[maybe_unused]] static const int handler_is_set = pthread_atfork(nullptr, nullptr, [] {
        ++generation;
        process = new ProcessState{.inherited = process};
    });
    return device;
}

void Device::stop_at_exit() noexcept {
    if (const std::shared_ptr<Device> open = process->device.lock())
        open->stop();
}

Device::Device() : port(*this), thread(*this) {}

Device::~Device() {
    stop();
}

void Device::stop() noexcept {
    thread.stop();
    if (modelled_clock != nullptr && modelled_device == this)
        modelled_clock->set_adapter(nullptr);
}

void Device::start() {
    modelled_device = this;
    modelled_clock = adapter_clock();
    if (modelled_clock != nullptr && modelled_clock->set_adapter([](int64_t now_ns) {
            return modelled_device->take_turn(now_ns);
        }))
        return;
    modelled_clock = nullptr;
    thread.start();
}

// If the program is in a verb, the provider gives another turn at its end.
AdapterTurn Device::take_turn(int64_t now_ns) noexcept try {
    const std::unique_lock held(lock, std::try_to_lock);
    if (!held)
        return {.has_timers = true};
    modelled_now_ = Clock::time_point(std::chrono::nanoseconds(now_ns));
    while (progress()) {
    }
    run_timers(modelled_now_);
    Adapter *const manager = connection_manager;
    const AdapterTurn shared = manager != nullptr ? manager(now_ns) : AdapterTurn{};
    return {std::exchange(has_woken_program, false) || shared.wakes_program,
            has_timers() || shared.has_timers};
} catch (const std::exception &failure) {
    explain(failure.what());
    return {.has_timers = true};
}

// Numbers are used in turn, so that a late message for an old queue pair seldom finds a new one.
uint32_t Device::add(QueuePair &pair) {
    require(pair_count_ < limits::queue_pairs, ENOMEM, "there are too many queue pairs");
    if (pair_count_ == places * port.endpoint_count())
        port.open_endpoint();
    pairs_.resize(places * port.endpoint_count());
    watched_.reserve(pairs_.size());
    acknowledging_.reserve(pairs_.size());
    while (pairs_[next_place_ %= pairs_.size()] != nullptr)
        ++next_place_;
    const size_t place = next_place_++;
    pairs_[place] = &pair;
    ++pair_count_;
    return qpn_of(port.port_of(place / places), place % places);
}

void Device::remove(QueuePair &pair) noexcept {
    *std::ranges::find(pairs_, &pair) = nullptr;
    --pair_count_;
    std::erase(watched_, &pair);
    std::erase(acknowledging_, &pair);
}

void Device::watch(QueuePair &pair) noexcept {
    if (std::exchange(pair.is_watched, true))
        return;
    watched_.push_back(&pair);
    thread.timer_started();
}

void Device::forget(const MemoryRegion &region) {
    for (QueuePair *pair : watched_)
        pair->requester.conceal(region.lkey);
    const auto uses_region = [&](const QueuePair *pair) {
        return pair != nullptr && pair->responder.is_using(region.lkey);
    };
    while (transfers > 0 && std::ranges::any_of(pairs_, uses_region)) {
        progress();
        run_timers(now());
    }
}

void Device::poll() {
    progress();
    if (thread.polled())
        run_timers(Clock::now());
}

bool Device::progress() {
    const bool moved = port.progress();
    while (!acknowledging_.empty()) {
        QueuePair &pair = *acknowledging_.back();
        acknowledging_.pop_back();
        pair.responder.acknowledge_all();
    }
    return moved;
}

void Device::run_timers(Clock::time_point now) {
    if (now < next_timers_)
        return;
    next_timers_ = now + std::chrono::microseconds(500);
    // One queue pair's timer may start another's.
    for (size_t i = 0; i < watched_.size(); ++i) // NOLINT(modernize-loop-convert)
        watched_[i]->run_timers(now);
    std::erase_if(watched_,
                  [](QueuePair *pair) { return !(pair->is_watched = pair->has_timers()); });
    progress(); // It sends the acknowledgements that have become due.
}

void Device::arrived(size_t endpoint, Envelope envelope, Bytes body) {
    const size_t place = endpoint * places + envelope.place;
    QueuePair *const pair = place < pairs_.size() ? pairs_[place] : nullptr;
    if (envelope.kind == Kind::probe) [[unlikely]]
        answer_probe(pair, envelope, body);
    else if (pair != nullptr)
        pair->receive(envelope, body);
}

void Device::answer_probe(QueuePair *pair, Envelope envelope, Bytes body) {
    ReturnAddress prober{};
    if (!take(body, prober))
        return;
    if (pair != nullptr)
        pair->responder.acknowledge();
    const bool pending = pair != nullptr && pair->responder.holds(envelope.psn);
    port.send(port.route_to(prober.host, prober.qpn),
              {.kind = pending ? Kind::pending : Kind::lost, .psn = envelope.psn});
}

} // namespace softhfi::verbs
