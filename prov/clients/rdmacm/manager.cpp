#include "prov/clients/rdmacm/manager.hpp"

#include "prov/base/signals_blocked.hpp"
#include "prov/clients/rdmacm/id.hpp"
#include "prov/clients/verbs/context.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace softhfi::rdmacm {
namespace {

using namespace std::chrono_literals;

constexpr auto patience = 10ms;
constexpr MpiCall managing_call{"rdma_cm", call_waits, 4};

struct ProcessState {
    std::mutex mutex;
    std::atomic<Manager *> manager{nullptr};
    ProcessState *inherited = nullptr; // A leak checker would report it otherwise.
};

ProcessState *process = new ProcessState;

ibv_context *open_device() {
    ibv_device **const list = ibv_get_device_list(nullptr);
    ibv_context *const context = ibv_open_device(list[0]);
    const int error = errno;
    ibv_free_device_list(list);
    verbs::require(context != nullptr, error, "the device does not open");
    return context;
}

} // namespace

Manager::Lock::Lock(Manager &manager)
    : manager_(manager), timed_(manager.modelled_clock_, managing_call), held_(manager.mutex_) {}

// A modelled turn comes within the provider's calls, and must not read a queue in mid-close.
Manager::Lock::~Lock() {
    const Network::Retired retired = manager_.network.take_retired();
    if (manager_.modelled_clock_ == nullptr)
        held_.unlock();
}

Manager &Manager::of_process() {
    const std::lock_guard held(process->mutex);
    if (process->manager == nullptr)
        process->manager = new Manager;
    [[maybe_unused]] static const int handler_is_set =
        pthread_atfork(nullptr, nullptr, [] { process = new ProcessState{.inherited = process}; });
    return *process->manager;
}

bool Manager::exists() noexcept {
    return process->manager != nullptr;
}

bool Manager::belongs_to_parent() const noexcept {
    return process->manager != this;
}

Manager::Device::Device()
    : context(open_device(), ibv_close_device), pd(ibv_alloc_pd(context.get())) {
    ibv_gid first{};
    if (pd == nullptr || ibv_query_gid(context.get(), 1, 0, &first) != 0)
        verbs::refuse(errno, "the device has no protection domain or no GID to give");
    gid = verbs::gid_of(first);
}

Manager::Manager()
    : modelled_clock_(verbs::Context::of(device.context.get()).device().modelled_clock),
      psns_(static_cast<unsigned>(getpid())),
      bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
    if (modelled_clock_ != nullptr) {
        verbs::Device::connection_manager = [](int64_t now_ns) {
            Manager *const manager = process->manager;
            return manager != nullptr ? manager->take_turn(now_ns) : AdapterTurn{};
        };
        return;
    }
    const SignalsBlocked blocked;
    try {
        thread_ = std::thread([this] { run(); });
    } catch (...) {
        close(bell_);
        throw;
    }
    pthread_setname_np(thread_.native_handle(), "softhfi0-cm");
}

std::shared_ptr<Channel> Manager::make_channel() {
    auto channel = std::make_shared<Channel>();
    channels_.emplace(channel.get(), channel);
    return channel;
}

std::shared_ptr<Channel> Manager::find(const rdma_event_channel *channel) const noexcept {
    const auto found = channels_.find(channel);
    return found != channels_.end() ? found->second : nullptr;
}

void Manager::start_timer(Id &id, Clock::duration delay) {
    timers_.emplace(now() + delay, &id);
    eventfd_write(bell_, 1);
}

void Manager::stop_timers(const Id &id) noexcept {
    std::erase_if(timers_, [&](const auto &wait) { return wait.second == &id; });
}

void Manager::run() noexcept {
    const auto [events, completions] = network.descriptors();
    std::array<pollfd, 3> sources{{{bell_, POLLIN}, {events, POLLIN}, {completions, POLLIN}}};
    while (!stopping_) {
        try {
            poll(sources.data(), sources.size(), serve());
        } catch (const std::exception &failure) {
            verbs::explain(failure.what());
            std::this_thread::sleep_for(patience);
        }
        if (eventfd_t rings = 0; sources[0].revents != 0)
            eventfd_read(bell_, &rings);
    }
}

// Returns how long the thread may sleep, as poll() takes it.
int Manager::serve() {
    Network::Retired retired;
    // exit() may have interrupted the lock's holder, so this does not wait for ever.
    const std::unique_lock held(mutex_, patience);
    if (!held)
        return 0;
    advance();
    retired = network.take_retired();
    if (!network.may_sleep())
        return 0;
    if (timers_.empty())
        return -1;
    const auto rest = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first - now());
    return static_cast<int>(std::max(rest, 0ms).count());
}

// If the program is in one of our calls, the provider gives another turn at its end.
AdapterTurn Manager::take_turn(int64_t now_ns) noexcept try {
    const std::unique_lock held(mutex_, std::try_to_lock);
    if (!held)
        return {.has_timers = true};
    modelled_now_ = Clock::time_point(std::chrono::nanoseconds(now_ns));
    advance();
    return {std::exchange(has_woken_program, false), !timers_.empty()};
} catch (const std::exception &failure) {
    verbs::explain(failure.what());
    return {.has_timers = true};
}

void Manager::advance() {
    network.progress();
    while (!timers_.empty() && timers_.begin()->first <= now())
        timers_.extract(timers_.begin()).mapped()->expire();
}

Manager::Clock::time_point Manager::now() const noexcept {
    return modelled_clock_ != nullptr ? modelled_now_ : Clock::now();
}

void Manager::stop_at_exit() noexcept {
    Manager *const manager = process->manager;
    if (manager == nullptr || !manager->thread_.joinable())
        return;
    manager->stopping_ = true;
    eventfd_write(manager->bell_, 1);
    manager->thread_.join();
}

} // namespace softhfi::rdmacm
