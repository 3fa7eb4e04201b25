#pragma once

#include "prov/base/address.hpp"
#include "prov/base/clock.hpp"
#include "prov/base/counters.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/base/json.hpp"
#include "prov/base/parameters.hpp"

#include <sys/types.h>

namespace softhfi {

JsonObject counters_json(const Counters &counters);

// An endpoint's counters as one line of JSON, written if and where FI_SOFTHFI_STATS asks.
//
// In an ordinary file the line is appended at once, padded to a fixed size, and then rewritten in
// place. A process that is killed so leaves its latest counters. Anywhere else the line is written
// only by close().
class StatisticsLine {
public:
    StatisticsLine(const Parameters &parameters, Address endpoint, const Counters &counters);

    void refresh() noexcept; // does nothing until a second has passed
    void update() noexcept;  // the same, at once
    void close();            // throws if the line cannot be written

private:
    [[nodiscard]] std::string text(bool closed) const;
    void reserve();
    bool rewrite(std::string line);
    void append(const std::string &line) const;

    const Parameters &parameters_;
    Address endpoint_;
    const Counters &counters_;
    Descriptor file_; // open while the line has a place in it
    off_t offset_ = 0;
    std::string written_; // at that place
    Time next_refresh_{};
};

} // namespace softhfi
