#pragma once

#include <csignal>

namespace softhfi {

// Blocks every signal in this thread while it lasts. A thread that is started meanwhile inherits
// that mask, and so never takes a signal that was meant for the application.
class SignalsBlocked {
public:
    SignalsBlocked() noexcept {
        sigset_t all{};
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    SignalsBlocked(const SignalsBlocked &) = delete;
    SignalsBlocked &operator=(const SignalsBlocked &) = delete;
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

} // namespace softhfi
