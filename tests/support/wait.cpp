#include "tests/support/wait.hpp"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <ctime>
#include <unistd.h>
#include <vector>

namespace softhfi::test {
namespace {

constexpr double usual_nap = 3e-3;

std::vector<Polled *> &polled_here() {
    thread_local std::vector<Polled *> all;
    return all;
}

// Polls until `done`, or gives false after `limit_ms`.
bool poll_until(Callback<bool> done, int limit_ms, double longest_nap, double longest_step = 1) {
    constexpr int polls_between_naps = 32;
    double left = limit_ms / 1e3;
    double quiet = 0;
    double before = now_seconds();
    for (int polls = 1; !done(); ++polls) {
        if (left < 0)
            return false;
        // Tests have many more processes than the machine has cores, so the idle ones nap.
        if (Polled::poll_all())
            quiet = 0;
        else if (polls % polls_between_naps == 0)
            usleep(static_cast<useconds_t>(std::min(quiet / 16, longest_nap) * 1e6));
        // A long gap means that this process was stopped, which is not the peer's fault.
        const double now = now_seconds();
        const double step = std::min(now - std::exchange(before, now), longest_step);
        left -= step;
        quiet += step;
    }
    return true;
}

} // namespace

Polled::Polled() {
    polled_here().push_back(this);
}

Polled::~Polled() {
    std::erase(polled_here(), this);
}

bool Polled::poll_all() {
    bool busy = false;
    for (Polled *each : polled_here())
        if (each->polled_ && each->poll())
            busy = true;
    return busy;
}

void Polled::forget_all() {
    polled_here().clear();
}

double now_seconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void sleep_ms(int duration_ms) {
    usleep(static_cast<useconds_t>(duration_ms) * 1000);
}

void wait_until(Callback<bool> done, std::string_view what, Where where, int limit_ms) {
    if (!poll_until(done, limit_ms, usual_nap))
        fail("gave up waiting for " + std::string(what), where);
}

void spin_until(Callback<bool> done, std::string_view what, Where where, int limit_ms) {
    if (!poll_until(done, limit_ms, 0))
        fail("gave up waiting for " + std::string(what), where);
}

void linger(int duration_ms) {
    poll_until([] { return false; }, duration_ms, usual_nap, 2 * usual_nap);
}

ssize_t retry(Callback<ssize_t> call, Where where) {
    ssize_t result = call();
    if (result == -FI_EAGAIN)
        wait_until([&] { return (result = call()) != -FI_EAGAIN; }, "the end of -FI_EAGAIN", where);
    return result;
}

} // namespace softhfi::test
