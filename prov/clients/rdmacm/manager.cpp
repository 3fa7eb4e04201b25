#include "prov/clients/rdmacm/manager.hpp"

#include "prov/base/signals_blocked.hpp"
#include "prov/clients/rdmacm/id.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace softhfi::rdmacm {
namespace {

using namespace std::chrono_literals;

constexpr auto time_wait = 2 * 4096ns * (1 << Path::packet_lifetime);
constexpr auto patience = 10ms;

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

Manager &Manager::of_process() {
    const std::lock_guard held(process->mutex);
    if (process->manager == nullptr)
        process->manager = new Manager;
    // This comes after libfabric has started, so that our thread stops before it ends.
    [[maybe_unused]] static const bool handlers_are_set = [] {
        std::atexit([] {
            if (Manager *const manager = process->manager)
                manager->stop();
        });
        pthread_atfork(nullptr, nullptr, [] { process = new ProcessState{.inherited = process}; });
        return true;
    }();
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
    : psns_(static_cast<unsigned>(getpid())),
      bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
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

void Manager::start_time_wait(Id &id) {
    time_waits_.emplace_back(Clock::now() + time_wait, &id);
    eventfd_write(bell_, 1);
}

void Manager::end_time_wait(const Id &id) noexcept {
    std::erase_if(time_waits_, [&](const auto &wait) { return wait.second == &id; });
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
    // exit() may have interrupted the lock's holder, so this does not wait for ever.
    const std::unique_lock held(mutex_, patience);
    if (!held)
        return 0;
    network.progress();
    const Clock::time_point now = Clock::now();
    for (; !time_waits_.empty() && time_waits_.front().first <= now; time_waits_.pop_front())
        time_waits_.front().second->leave_time_wait();
    if (!network.may_sleep())
        return 0;
    if (time_waits_.empty())
        return -1;
    return static_cast<int>(
        std::chrono::ceil<std::chrono::milliseconds>(time_waits_.front().first - now).count());
}

void Manager::stop() noexcept {
    stopping_ = true;
    eventfd_write(bell_, 1);
    thread_.join();
}

} // namespace softhfi::rdmacm
