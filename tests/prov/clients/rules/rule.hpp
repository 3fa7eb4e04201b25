#pragma once

#include <chrono>
#include <functional>
#include <infiniband/verbs.h>
#include <source_location>
#include <string>

// What every test of a verbs rule is written with.
namespace softhfi::rules {

using namespace std::chrono_literals;
using Where = std::source_location;

// Defines a test. Its full name begins with that of its file.
#define RULE(name)                                                                                 \
    void name();                                                                                   \
    const bool name##_is_listed = softhfi::rules::list_rule(#name, name);                          \
    void name()

bool list_rule(const char *name, void (*body)(), Where where = Where::current());

// A test goes on after this, so that one run shows all that is wrong.
void report_failure(const std::string &what, Where where);

// Ends the test unless the condition holds.
void require(bool condition, const char *what, Where where = Where::current());

inline void expect(bool condition, const char *what, Where where = Where::current()) {
    if (!condition)
        report_failure(std::string("expected that ") + what, where);
}

inline std::string text_of(ibv_wc_status status) {
    return ibv_wc_status_str(status);
}
inline std::string text_of(ibv_event_type type) {
    return ibv_event_type_str(type);
}
std::string text_of(auto number) {
    return std::to_string(number);
}

template <class T>
void expect_eq(T actual, std::type_identity_t<T> expected, Where where = Where::current()) {
    if (actual != expected)
        report_failure("expected " + text_of(expected) + ", but got " + text_of(actual), where);
}

// Tries until the condition holds, and ends the test if that takes far too long.
void wait_until(const std::function<bool()> &condition, const char *what,
                Where where = Where::current());

// Gives the device time to do something that it should not.
void linger();

ibv_device &device();
bool on_soft_roce();

// The right value, and the one that Linux 6.1's Soft-RoCE gives in its place. A comment says why.
template <class T> T unless_soft_roce(T right, std::type_identity_t<T> departure) {
    return on_soft_roce() ? departure : right;
}

} // namespace softhfi::rules
