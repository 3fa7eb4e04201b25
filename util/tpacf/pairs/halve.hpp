#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace softhfi::pairs {

// Points in columns. Single precision is enough: it decides how tight caps are, never a count.
struct Columns {
    std::array<float *, 3> at;
    uint32_t *index;

    [[nodiscard]] Columns from(size_t first) const noexcept {
        return {{at[0] + first, at[1] + first, at[2] + first}, index + first};
    }
};

// Copies `count` points so that the `rank` lowest along the widest axis come first. Which those
// are depends neither on their order nor on the instruction set: ties go by index.
void halve(Columns from, Columns to, size_t count, size_t rank);

} // namespace softhfi::pairs
