#pragma once

#include "util/tpacf/estimate/counts.hpp"
#include "util/tpacf/library/set.hpp"

namespace softhfi::tpacf {

// Counts on accelerators, through a process of tpacf-offload that the caller has started.
class Offloader {
public:
    // `engines` is a list such as the command's --engine takes.
    Offloader(int socket, std::string engines) : socket_(socket), engines_(std::move(engines)) {}

    // The plan and the threads must be the same in every call, and neither set may be empty.
    [[nodiscard]] Counts count(const Plan &plan, unsigned threads, Set a, Set b,
                               const OnProgress &on_progress);

private:
    int socket_;
    std::string engines_;
    bool opened_ = false;
    ByRole<const Arrays *> loaded_{};
};

} // namespace softhfi::tpacf
