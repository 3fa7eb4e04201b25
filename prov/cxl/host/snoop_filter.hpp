#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace softhfi::cxl {

constexpr unsigned max_ports = 8;
using Ports = uint8_t; // a bit for each
constexpr Ports port_bit(unsigned port) noexcept {
    return static_cast<Ports>(1U << port);
}

// Which devices hold each line. It is exact, because devices report every eviction. Entries take
// memory only once they are used.
class SnoopFilter {
public:
    struct Entry {
        Ports holders;
        bool owned : 1; // the one holder has it in E or M
        bool busy : 1;  // a transaction is open, and other requests wait
        bool poisoned : 1;

        // Whether memory may lack what a device wrote to the line.
        [[nodiscard]] bool may_be_stale() const noexcept { return owned || busy || poisoned; }
    };
    static_assert(sizeof(Entry) == 2);

    explicit SnoopFilter(uint64_t lines)
        : lines_(lines), own_(static_cast<Entry *>(std::calloc(lines, sizeof(Entry)))),
          entries_(own_.get()) {
        if (!own_)
            throw std::bad_alloc();
    }
    SnoopFilter(const SnoopFilter &other) : SnoopFilter(other.lines_) { *this = other; }
    SnoopFilter &operator=(const SnoopFilter &other) noexcept { // of the same size
        if (this != &other)
            std::copy_n(other.entries_, lines_, entries_);
        return *this;
    }
    ~SnoopFilter() = default;

    [[nodiscard]] uint64_t lines() const noexcept { return lines_; }
    Entry &operator[](uint64_t line) noexcept { return entries_[line]; }
    const Entry &operator[](uint64_t line) const noexcept { return entries_[line]; }

    // `to` has zeros for all lines, and only the entries from `first` to `end` are in use.
    void move_to(Entry *to, uint64_t first, uint64_t end) noexcept {
        for (uint64_t line = first; line < end; ++line)
            if (entries_[line].holders != 0 || entries_[line].may_be_stale())
                to[line] = entries_[line];
        entries_ = to;
        own_.reset();
    }

private:
    struct Free {
        void operator()(Entry *entries) const noexcept { std::free(entries); }
    };

    uint64_t lines_;
    std::unique_ptr<Entry, Free> own_;
    Entry *entries_;
};

} // namespace softhfi::cxl
