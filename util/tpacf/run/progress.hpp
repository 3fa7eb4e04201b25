#pragma once

#include <chrono>
#include <string_view>

namespace softhfi::tpacf {

// One line on stderr, if that is a terminal: how far the run has come, and the time left.
class Progress {
public:
    explicit Progress(double total_work);
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;
    ~Progress(); // wipes the line

    void advance(double work, std::string_view label);

private:
    using Clock = std::chrono::steady_clock;

    bool wanted_;
    bool shown_ = false;
    double total_;
    double done_ = 0;
    Clock::time_point start_ = Clock::now();
    Clock::time_point last_{};
};

} // namespace softhfi::tpacf
