#include "prov/base/descriptor.hpp"

#include <atomic>
#include <mutex>
#include <pthread.h>
#include <unistd.h>
#include <vector>

namespace softhfi {
namespace {

struct Registry {
    std::mutex mutex;
    std::vector<bool> owned; // by descriptor number
};

constinit std::atomic<unsigned> generation{0};

Registry &registry();

void close_all_in_child() {
    std::vector<bool> &owned = registry().owned;
    for (size_t fd = 0; fd < owned.size(); ++fd) {
        if (owned[fd])
            close(static_cast<int>(fd));
        owned[fd] = false;
    }
    ++generation;
    registry().mutex.unlock();
}

// Never destroyed: libfabric closes providers after static destructors have run.
Registry &registry() {
    static Registry *const instance = [] {
        auto *made = new Registry;
        pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                       close_all_in_child);
        return made;
    }();
    return *instance;
}

} // namespace

Descriptor::Descriptor(int fd) : fd_(fd), generation_(generation) {
    if (fd < 0)
        return;
    try {
        const std::lock_guard lock(registry().mutex);
        std::vector<bool> &owned = registry().owned;
        const auto index = static_cast<size_t>(fd);
        owned.resize(std::max(owned.size(), index + 1));
        owned[index] = true;
    } catch (...) {
        close(fd);
        throw;
    }
}

Descriptor::~Descriptor() {
    if (fd_ < 0 || generation_ != generation)
        return;
    const std::lock_guard lock(registry().mutex);
    registry().owned[static_cast<size_t>(fd_)] = false;
    close(fd_);
}

unsigned fork_generation() noexcept {
    return generation.load(std::memory_order_relaxed);
}

} // namespace softhfi
