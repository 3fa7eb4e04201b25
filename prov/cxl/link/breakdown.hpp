#pragma once

#include "prov/base/prefetch.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace softhfi::cxl {

// What modelled time is spent on. softhfi_cxl_time(7) defines each.
enum class Cause : uint8_t {
    latency,
    transfer,
    requests,
    credits,
    snoops,
    evictions,
    retries,
    dma,
    compute,
};
constexpr size_t cause_count = 9;

// A length of modelled time, by cause.
struct Breakdown {
    std::array<double, cause_count> ns{};

    double &operator[](Cause cause) noexcept { return ns[static_cast<size_t>(cause)]; }
    double operator[](Cause cause) const noexcept { return ns[static_cast<size_t>(cause)]; }
    [[nodiscard]] double total_ns() const noexcept { return std::reduce(ns.begin(), ns.end()); }

    Breakdown &operator+=(const Breakdown &other) noexcept {
        for (size_t cause = 0; cause < cause_count; ++cause)
            ns[cause] += other.ns[cause];
        return *this;
    }
    friend Breakdown operator-(Breakdown later, const Breakdown &earlier) noexcept {
        for (size_t cause = 0; cause < cause_count; ++cause)
            later.ns[cause] -= earlier.ns[cause];
        return later;
    }
    bool operator==(const Breakdown &) const = default;
};

// A breakdown in a link's shared memory. The device writes it before it sends the flit that makes
// the host read it.
class SharedBreakdown {
public:
    void store(const Breakdown &time) noexcept {
        for (size_t cause = 0; cause < cause_count; ++cause)
            ns_[cause].store(time.ns[cause], std::memory_order_relaxed);
    }
    // Takes its cache lines from the reader early, so that store() does not hold up the flit.
    void prepare_to_store() noexcept {
        prefetch_to_write(&ns_.front());
        prefetch_to_write(&ns_.back());
    }
    [[nodiscard]] Breakdown load() const noexcept {
        Breakdown time;
        for (size_t cause = 0; cause < cause_count; ++cause)
            time.ns[cause] = ns_[cause].load(std::memory_order_relaxed);
        return time;
    }

private:
    static_assert(std::atomic<double>::is_always_lock_free);
    std::array<std::atomic<double>, cause_count> ns_;
};

} // namespace softhfi::cxl
