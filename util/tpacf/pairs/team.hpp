#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace softhfi::pairs {

// The threads that work on a job.
class Team {
public:
    // With `first_cpu`, member i is pinned to that place + i in the list of this process's CPUs,
    // which has one CPU of each core before any core's second.
    explicit Team(unsigned size, std::optional<unsigned> first_cpu = {}) noexcept
        : size_(size), first_cpu_(first_cpu) {}

    [[nodiscard]] unsigned size() const noexcept { return size_; }

    // Calls step(index, member) for each index below `count`, in order of starting. The first
    // exception stops the rest, and is thrown here.
    using Step = std::function<void(size_t index, unsigned member)>;
    void for_each(size_t count, const Step &step) const;

private:
    unsigned size_;
    std::optional<unsigned> first_cpu_;
};

} // namespace softhfi::pairs
