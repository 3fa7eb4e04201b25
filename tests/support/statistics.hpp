#pragma once

#include "tests/support/domain.hpp"

#include <unistd.h>

namespace softhfi::test {

// Points FI_SOFTHFI_STATS at a file in memory, which this process and its children share.
void collect_statistics();

// An endpoint's line, which is final once it has closed.
class Statistics {
public:
    explicit Statistics(const Name &endpoint, pid_t process = getpid());

    // A counter's value. There must be one of that name.
    uint64_t operator[](std::string_view counter) const;
    [[nodiscard]] const std::string &line() const { return line_; }

private:
    std::string line_;
};

} // namespace softhfi::test
