#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace softhfi::pairs {

// The threads that work on a job. They are started for each call of for_each().
class ThreadPool {
public:
    // With `first_cpu`, thread i is pinned to that place + i in the list of this process's CPUs,
    // which has one CPU of each core before any core's second.
    explicit ThreadPool(unsigned size, std::optional<unsigned> first_cpu = {}) noexcept
        : size_(size), first_cpu_(first_cpu) {}

    [[nodiscard]] unsigned size() const noexcept { return size_; }

    // Calls step(index, thread) for each index below `count`, in order of starting. The first
    // exception stops the rest, and is thrown here.
    using Step = std::function<void(size_t index, unsigned thread)>;
    void for_each(size_t count, const Step &step) const;

    // Calls step(i) for each i below `count`, for steps that are too short to share out singly.
    void for_each_in_blocks(size_t count, auto &&step) const {
        constexpr size_t block = 1024;
        for_each((count + block - 1) / block, [&](size_t index, unsigned) {
            for (size_t i = index * block; i < std::min(count, (index + 1) * block); ++i)
                step(static_cast<uint32_t>(i));
        });
    }

private:
    unsigned size_;
    std::optional<unsigned> first_cpu_;
};

} // namespace softhfi::pairs
