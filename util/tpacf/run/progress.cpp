#include "util/tpacf/run/progress.hpp"

#include <cmath>
#include <fmt/format.h>
#include <unistd.h>

namespace softhfi::tpacf {

Progress::Progress(double total_work) : wanted_(isatty(STDERR_FILENO) != 0), total_(total_work) {}

Progress::~Progress() {
    if (shown_)
        std::fputs("\r\033[K", stderr);
}

void Progress::advance(double work, std::string_view label) {
    done_ += work;
    const Clock::time_point now = Clock::now();
    if (!wanted_ || done_ <= 0 || now - last_ < std::chrono::milliseconds(200))
        return;
    last_ = now;
    shown_ = true;
    const std::chrono::duration<double> spent = now - start_;
    const long left = std::lround(spent.count() * std::max(0.0, total_ - done_) / done_);
    fmt::print(stderr, "\r\033[K{}: {:.0f}% done, {}:{:02}:{:02} left\r", label,
               std::floor(100 * done_ / total_), left / 3600, left / 60 % 60, left % 60);
}

} // namespace softhfi::tpacf
