#pragma once

#include "prov/base/io_list.hpp"

#include <bitset>
#include <optional>
#include <string>

struct hwloc_topology;

namespace softhfi {

// CPUs by the kernel's numbers. Those past the end share a bit with a lower one.
using CpuSet = std::bitset<2048>;

// The machine as hwloc sees it, and the part of it where the creating thread may run.
class Topology {
public:
    Topology();
    Topology(const Topology &) = delete;
    Topology &operator=(const Topology &) = delete;
    ~Topology();

    [[nodiscard]] const CpuSet &bound_cpus() const noexcept { return bound_; }
    [[nodiscard]] unsigned allowed_cpus() const noexcept; // for any process in our cgroup
    [[nodiscard]] unsigned numa_nodes() const noexcept;

    // Asks that pages not yet touched come from memory near the bound CPUs. Best effort.
    void place_near(MutableBytes pages) const noexcept;

    // True if spinning is known to take time from other ranks: either there is a CPU quota, or the
    // launcher says that it started more ranks here than there are CPUs.
    [[nodiscard]] bool scarce() const noexcept { return scarce_; }

private:
    hwloc_topology *machine_ = nullptr;
    CpuSet bound_;
    bool scarce_ = false;
};

// The tightest CPU quota of this process's cgroups (version 1 or 2), in CPUs. `root` is put before
// /proc and /sys.
std::optional<double> cpu_quota(const std::string &root = {});

} // namespace softhfi
