#pragma once

#include "util/tpacf/pairs/array.hpp"
#include "util/tpacf/pairs/thread_pool.hpp"

#include <algorithm>

namespace softhfi::pairs {

// Has the whole pool ask for an array's pages. The system clears each in the thread that first
// touches it, which is slow if one thread then fills the array while the others wait.
template <class T> void prefault(const Array<T> &array, const ThreadPool &pool) {
    constexpr size_t step = size_t{4} << 20;
    const std::span<std::byte> bytes = std::as_writable_bytes(array.all());
    pool.for_each((bytes.size() + step - 1) / step, [&](size_t index, unsigned) {
        const std::span<std::byte> rest = bytes.subspan(index * step);
        madvise(rest.data(), std::min(step, rest.size()), MADV_POPULATE_WRITE);
    });
}

} // namespace softhfi::pairs
