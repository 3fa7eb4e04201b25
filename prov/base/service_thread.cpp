#include "prov/base/service_thread.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"
#include "prov/base/signals_blocked.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <thread>
#include <vector>

namespace softhfi {
namespace {

// The thread sleeps briefly after any work, and twice as long each time that it finds none.
constexpr int shortest_sleep_ms = 1;
constexpr int longest_sleep_ms = 64;

struct State {
    std::mutex lifetime; // held to start or stop the thread; taken before `mutex`
    std::mutex mutex;    // guards `gates`, and is held by the thread while it makes progress
    std::vector<Gate *> gates;
    Descriptor events;
    Descriptor bell; // wakes the thread early
    std::atomic<bool> quitting{false};
    std::atomic<bool> wake_requested{false}; // since the thread last woke
    std::atomic<bool> in_long_sleep{false};  // it sleeps for longer than shortest_sleep_ms
    pthread_t thread{};
    bool running = false;
};

State &state();

// An event names its gate, and in the lowest bit whether it is a request for a report.
constexpr uintptr_t report_bit = 1;

void add_to_set(int set, int fd, Gate *gate, uintptr_t mark = 0) {
    epoll_event event{.events = EPOLLIN | EPOLLET,
                      .data = {.u64 = reinterpret_cast<uintptr_t>(gate) | mark}};
    checked(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

void *serve(void * /*unused*/) {
    State &shared = state();
    std::array<epoll_event, 32> events{};
    for (int sleep_ms = longest_sleep_ms;;) {
        const int count = epoll_wait(shared.events.get(), events.data(), events.size(), sleep_ms);
        if (shared.quitting)
            return nullptr;
        shared.in_long_sleep = false;
        const std::lock_guard lock(shared.mutex);
        for (int i = 0; i < count; ++i) {
            const uintptr_t word = events[static_cast<size_t>(i)].data.u64;
            auto *gate = reinterpret_cast<Gate *>(word & ~report_bit);
            if (std::ranges::count(shared.gates, gate) == 0)
                continue;
            if ((word & report_bit) != 0)
                gate->request_report();
            gate->request_progress();
        }
        bool busy = count > 0;
        for (Gate *gate : shared.gates)
            busy |= gate->progress_if_idle();
        // Either we see `wake_requested`, or wake_soon() sees `in_long_sleep` and wakes us.
        shared.in_long_sleep = !busy;
        if (shared.wake_requested.exchange(false))
            busy = true;
        shared.in_long_sleep = !busy;
        sleep_ms = busy ? shortest_sleep_ms : std::min(2 * sleep_ms, longest_sleep_ms);
    }
}

void start(State &shared) {
    shared.events = Descriptor(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1"));
    shared.quitting = false;
    shared.bell = Descriptor(checked(eventfd(0, EFD_CLOEXEC), "eventfd"));
    add_to_set(shared.events.get(), shared.bell.get(), nullptr);

    const SignalsBlocked blocked;
    const int error = pthread_create(&shared.thread, nullptr, serve, nullptr);
    if (error != 0)
        throw Error(error, "starting the service thread: " + describe_errno(error));
    pthread_setname_np(shared.thread, "softhfi");
    shared.running = true;
}

void join(State &shared) noexcept {
    if (!std::exchange(shared.running, false))
        return;
    shared.quitting = true;
    eventfd_write(shared.bell.get(), 1);
    pthread_join(shared.thread, nullptr);
}

void before_fork() {
    state().lifetime.lock();
    state().mutex.lock();
}

void after_fork() {
    state().mutex.unlock();
    state().lifetime.unlock();
}

void after_fork_in_child() {
    for (Gate *gate : state().gates)
        gate->mark_forked();
    state().gates.clear();
    state().running = false;
    after_fork();
}

// Never destroyed: libfabric closes providers after static destructors have run.
State &state() {
    static State *const instance = [] {
        // Fork handlers run newest first, and the thread makes descriptors under our mutex, so
        // the descriptors' own handlers must be there before ours.
        const Descriptor first(eventfd(0, EFD_CLOEXEC));
        auto *made = new State;
        pthread_atfork(before_fork, after_fork, after_fork_in_child);
        return made;
    }();
    return *instance;
}

} // namespace

Service::Service(Gate &gate) : gate_(gate) {
    State &shared = state();
    const std::lock_guard lifetime(shared.lifetime);
    if (!shared.running)
        start(shared);
    const std::lock_guard lock(shared.mutex);
    shared.gates.push_back(&gate);
    events_ = shared.events.get();
}

Service::~Service() {
    State &shared = state();
    const std::lock_guard lifetime(shared.lifetime);
    std::unique_lock lock(shared.mutex);
    std::erase(shared.gates, &gate_);
    if (!shared.gates.empty())
        return;
    lock.unlock();
    join(shared);
    shared.events = {};
    shared.bell = {};
}

void Service::watch(int fd) {
    add_to_set(events_, fd, &gate_);
}

void Service::watch_report_requests(int fd) {
    add_to_set(events_, fd, &gate_, report_bit);
}

void Service::watch_once(int fd) noexcept {
    epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.ptr = &gate_}};
    epoll_ctl(events_, EPOLL_CTL_ADD, fd,
              &event); // if this fails, the periodic wake-up finds the event
}

void Service::wake_soon() noexcept {
    State &shared = state();
    if (shared.wake_requested.load(std::memory_order_relaxed))
        return;
    shared.wake_requested = true;
    if (shared.in_long_sleep.exchange(false))
        eventfd_write(shared.bell.get(), 1);
}

void Service::forget(int fd) noexcept {
    epoll_ctl(events_, EPOLL_CTL_DEL, fd, nullptr);
}

void Service::stop() noexcept {
    const std::lock_guard lifetime(state().lifetime);
    join(state());
    // Exit may have interrupted a call of this very thread, whose gate then never comes free.
    std::vector<Gate *> gates = state().gates;
    std::erase_if(gates, [](Gate *gate) { return !gate->lock_control(std::chrono::seconds(1)); });
    // The clients take turns, since they may be each other's peers.
    for (bool done = false; !done; std::this_thread::sleep_for(std::chrono::microseconds(50))) {
        done = true;
        for (Gate *gate : gates)
            done &= gate->client().progress_exit();
    }
    for (Gate *gate : gates)
        gate->unlock();
}

} // namespace softhfi
