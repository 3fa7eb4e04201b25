#include "util/tpacf/pairs/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <hwloc.h>
#include <stdexcept>
#include <thread>
#include <vector>

namespace softhfi::pairs {
namespace {

// The CPUs on which this process may run.
class Cpus {
public:
    Cpus() {
        if (hwloc_topology_init(&machine_) != 0)
            throw std::bad_alloc();
        hwloc_topology_set_components(machine_, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
        hwloc_topology_set_flags(machine_, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                               HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
        if (hwloc_topology_load(machine_) != 0) {
            hwloc_topology_destroy(machine_);
            throw std::runtime_error("hwloc cannot read this machine's topology");
        }
        for (hwloc_obj_t cpu = nullptr;
             (cpu = hwloc_get_next_obj_by_type(machine_, HWLOC_OBJ_PU, cpu)) != nullptr;)
            cpus_.push_back(cpu);
        std::ranges::stable_sort(cpus_, {}, &hwloc_obj::sibling_rank);
    }
    Cpus(const Cpus &) = delete;
    Cpus &operator=(const Cpus &) = delete;
    ~Cpus() { hwloc_topology_destroy(machine_); }

    [[nodiscard]] size_t size() const noexcept { return cpus_.size(); }

    // A failure is ignored, since a thread that is not pinned counts the same pairs.
    void pin_this_thread(size_t place) const noexcept {
        hwloc_set_cpubind(machine_, cpus_[place % cpus_.size()]->cpuset, HWLOC_CPUBIND_THREAD);
    }

private:
    hwloc_topology_t machine_ = nullptr;
    std::vector<hwloc_obj_t> cpus_;
};

const Cpus &own_cpus() {
    static const Cpus cpus;
    return cpus;
}

} // namespace

void ThreadPool::for_each(size_t count, const Step &step) const {
    const Cpus *cpus = first_cpu_ ? &own_cpus() : nullptr;
    std::atomic<size_t> next = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;
    const auto work = [&](unsigned thread) {
        try {
            for (size_t index = 0; (index = next++) < count && !failed.test();)
                step(index, thread);
        } catch (...) {
            if (!failed.test_and_set())
                failure = std::current_exception();
        }
    };
    // The caller's thread is never pinned, as the threads that it starts later would be too.
    if (count == 1 || (size_ == 1 && (cpus == nullptr || cpus->size() == 1))) {
        work(0);
    } else {
        std::vector<std::jthread> threads;
        for (unsigned thread = 0; thread < std::min<size_t>(size_, count); ++thread)
            threads.emplace_back([&, thread] {
                if (cpus != nullptr)
                    cpus->pin_this_thread(size_t{*first_cpu_} + thread);
                work(thread);
            });
    }
    if (failure)
        std::rethrow_exception(failure);
}

} // namespace softhfi::pairs
