#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace softhfi::psm {

struct Range {
    uint64_t start;
    uint64_t end;

    [[nodiscard]] uint64_t size() const noexcept { return end - start; }
    bool operator==(const Range &) const = default;
};

// The parts of a chunk that its packets have skipped, in rising order.
class Gaps {
public:
    [[nodiscard]] bool empty() const noexcept { return ranges_.empty(); }
    [[nodiscard]] const std::vector<Range> &ranges() const noexcept { return ranges_; }
    [[nodiscard]] bool joined() const noexcept { return joined_; }
    void clear() noexcept {
        ranges_.clear();
        joined_ = false;
    }

    // `gap` lies past all the others. Each costs a chunk to repair, so past a few they are joined.
    void add(Range gap) {
        constexpr size_t most = 8;
        if (gap.size() == 0)
            return;
        joined_ |= ranges_.size() >= most;
        if (ranges_.size() < most)
            ranges_.push_back(gap);
        else
            ranges_.back().end = gap.end;
    }

    // A late packet has come after all.
    void fill(Range late) {
        const auto gap = std::ranges::find_if(ranges_, [&](const Range &each) {
            return each.start <= late.start && late.end <= each.end;
        });
        if (gap == ranges_.end() || late.size() == 0)
            return;
        const Range after{late.end, gap->end};
        gap->end = late.start;
        ranges_.insert(gap + 1, after);
        std::erase_if(ranges_, [](const Range &each) { return each.size() == 0; });
    }

private:
    std::vector<Range> ranges_;
    bool joined_ = false;
};

} // namespace softhfi::psm
