#include "prov/base/topology.hpp"

#include "prov/base/error.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <hwloc.h>
#include <memory>

namespace softhfi {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap make_bitmap() noexcept {
    return {hwloc_bitmap_alloc(), hwloc_bitmap_free};
}

unsigned long ranks_on_host() noexcept {
    for (const char *name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"})
        if (const char *text = std::getenv(name))
            return std::strtoul(text, nullptr, 10);
    return 1;
}

// "max" (version 2) and -1 (version 1) both mean that the group has no quota.
std::optional<double> quota_of_group(const std::string &group, bool unified) {
    double quota = 0;
    double period = 0;
    if (unified) {
        std::ifstream(group + "/cpu.max") >> quota >> period;
    } else {
        std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(group + "/cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

} // namespace

std::optional<double> cpu_quota(const std::string &root) {
    std::optional<double> tightest;
    std::ifstream groups(root + "/proc/self/cgroup");
    std::string number;
    std::string controllers;
    std::string path;
    while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
           std::getline(groups, path)) {
        const bool unified = controllers.empty();
        if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos)
            continue;
        const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
        // Ancestors count too, and a container may see only the last of them, at the mount.
        for (path += '/'; path.find('/') != std::string::npos;) {
            path.erase(path.rfind('/'));
            if (const auto quota = quota_of_group(mount + path, unified))
                tightest = std::min(*quota, tightest.value_or(*quota));
        }
    }
    return tightest;
}

Topology::Topology() {
    const bool limited = cpu_quota().has_value();
    checked(hwloc_topology_init(&machine_), "hwloc_topology_init");
    // Only CPUs and memory matter here, and the x86 backend would move the application's thread.
    hwloc_topology_set_all_types_filter(machine_, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_components(machine_, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    const Bitmap binding = make_bitmap();
    if (!binding || hwloc_topology_load(machine_) != 0) {
        hwloc_topology_destroy(machine_);
        throw Error(ENODEV, "hwloc cannot read this machine's topology");
    }
    if (hwloc_get_cpubind(machine_, binding.get(), HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_copy(binding.get(), hwloc_topology_get_allowed_cpuset(machine_));
    for (int cpu = -1; (cpu = hwloc_bitmap_next(binding.get(), cpu)) >= 0;)
        bound_.set(static_cast<size_t>(cpu) % bound_.size());
    scarce_ = limited || ranks_on_host() > allowed_cpus();
}

Topology::~Topology() {
    hwloc_topology_destroy(machine_);
}

unsigned Topology::allowed_cpus() const noexcept {
    return static_cast<unsigned>(hwloc_bitmap_weight(hwloc_topology_get_allowed_cpuset(machine_)));
}

unsigned Topology::numa_nodes() const noexcept {
    return static_cast<unsigned>(hwloc_get_nbobjs_by_type(machine_, HWLOC_OBJ_NUMANODE));
}

void Topology::place_near(MutableBytes pages) const noexcept {
    const Bitmap cpus = make_bitmap();
    const Bitmap nodes = make_bitmap();
    if (!cpus || !nodes)
        return;
    for (unsigned cpu = 0; cpu < bound_.size(); ++cpu)
        if (bound_[cpu])
            hwloc_bitmap_set(cpus.get(), cpu);
    hwloc_cpuset_to_nodeset(machine_, cpus.get(), nodes.get());
    // Without HWLOC_MEMBIND_STRICT this is a preference: a full node does not fail the job.
    hwloc_set_area_membind(machine_, pages.data(), pages.size(), nodes.get(), HWLOC_MEMBIND_BIND,
                           HWLOC_MEMBIND_BYNODESET);
}

} // namespace softhfi
