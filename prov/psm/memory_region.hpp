#pragma once

#include "prov/base/job_key.hpp"
#include "prov/psm/request.hpp"

#include <optional>
#include <unordered_map>

namespace softhfi::psm {

// Memory that peers may reach. A transfer holds a share of it while it lasts.
struct MemoryRegion {
    uintptr_t base = 0;
    size_t size = 0;
    uint64_t origin = 0; // what peers call its first byte
    bool readable = false;
    bool writable = false;
    CompletionHandler *writes = nullptr; // told of each remote write or atomic
    std::optional<JobKey> auth_key;      // if set, only endpoints with this key serve it
};

// A domain's regions, by key.
using MemoryRegions = std::unordered_map<uint64_t, std::shared_ptr<MemoryRegion>>;

// A range of a peer's region.
struct Target {
    uint64_t address;
    uint64_t size;
    uint64_t key;
};
constexpr size_t max_targets = 4;
using Targets = std::span<const Target>;

} // namespace softhfi::psm
