#pragma once

#include "prov/base/descriptor.hpp"
#include "util/common/process.hpp"

#include <csignal>
#include <optional>

namespace softhfi::fabric {

// A command that runs as our child. While this lasts, the signals that would end us go to it
// instead, and afterwards nothing that it has started is left.
class Job {
public:
    // Each descriptor that is not negative replaces the command's own: the second, both its
    // outputs.
    Job(const Arguments &command, int input, int output);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job();

    [[nodiscard]] const Descriptor &news() const noexcept { return signals_; }
    void take_news();
    // Asks it to end, which lets a launcher clear up, and waits a short while for that.
    void stop();

    [[nodiscard]] std::optional<int> wait_status() const noexcept { return status_; }
    [[nodiscard]] int interruption() const noexcept { return interruption_; } // a signal, or 0

private:
    sigset_t original_mask_{};
    Descriptor signals_;
    pid_t child_ = 0;
    std::optional<int> status_;
    int interruption_ = 0;
};

} // namespace softhfi::fabric
