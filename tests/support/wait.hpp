#pragma once

// Every wait has a bound, and keeps this thread's queues moving while it lasts.

#include "tests/support/check.hpp"

#include <sys/types.h>

namespace softhfi::test {

// Far more than a loaded machine needs, yet less than the default FI_SOFTHFI_PEER_TIMEOUT.
constexpr int patience_ms = 25'000;

// Refers to a callable that outlives it, as an argument does a call.
template <class Result> class Callback {
public:
    template <class Callable> Callback(const Callable &callable)
        : object_(&callable), call_([](const void *object) -> Result {
              return (*static_cast<const Callable *>(object))();
          }) {}
    Result operator()() const { return call_(object_); }

private:
    const void *object_;
    Result (*call_)(const void *);
};

// An object that is polled whenever the thread that made it waits.
class Polled {
public:
    Polled();
    Polled(const Polled &) = delete;
    Polled &operator=(const Polled &) = delete;
    virtual ~Polled();

    // While this is off, the object is left alone as by a program that is computing.
    void set_polled(bool polled) { polled_ = polled; }

    // Whether anything happened.
    static bool poll_all();
    // In a child of fork(), forgets the objects that the parent polls.
    static void forget_all();

private:
    virtual bool poll() = 0;

    bool polled_ = true;
};

double now_seconds();
void sleep_ms(int duration_ms);

void wait_until(Callback<bool> done, std::string_view what, Where where = Where(),
                int limit_ms = patience_ms);

// The same with hardly a pause, for a long transfer that needs every poll.
void spin_until(Callback<bool> done, std::string_view what, Where where = Where(),
                int limit_ms = patience_ms);

// Keeps polling for a while, to give what must not happen its chance.
void linger(int duration_ms = 20);

// Repeats a libfabric call for as long as it gives -FI_EAGAIN, and returns its last result.
ssize_t retry(Callback<ssize_t> call, Where where = Where());

// The same for a call that must succeed.
inline void post(Callback<ssize_t> call, Where where = Where()) {
    ok(retry(call, where), where);
}

} // namespace softhfi::test
