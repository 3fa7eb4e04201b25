#pragma once

// Checks that throw, so that they work alike in a test, its threads and its forked peers.

#include <concepts>
#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace softhfi::test {

constexpr size_t kib = 1024, mib = 1024 * kib, gib = 1024 * mib;

#ifdef __SANITIZE_ADDRESS__
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

// The caller's place in the source, when given as a default argument.
struct Where : std::source_location {
    explicit Where(std::source_location place = current()) : std::source_location(place) {}
};

struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Skipped : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Says which case of a loop is running, in any failure raised during its life.
class Trace {
public:
    explicit Trace(std::string_view what);
    Trace(std::string_view what, uint64_t value);
    Trace(const Trace &) = delete;
    Trace &operator=(const Trace &) = delete;
    ~Trace();
};

[[noreturn]] void fail(std::string_view why, Where where = Where());
[[noreturn]] void skip(std::string_view why);

// For destructors, which cannot throw: the process fails when its body has ended.
void fail_later(std::string_view why);
std::string take_late_failures();

inline void require(bool holds, std::string_view what, Where where = Where()) {
    if (!holds)
        fail("expected that " + std::string(what), where);
}

[[noreturn]] void fail_comparison(int64_t actual, const char *relation, int64_t expected,
                                  Where where);

template <class T>
concept Number = std::integral<T> || std::is_enum_v<T>;

void require_eq(std::string_view actual, std::string_view expected, Where where = Where());
void require_eq(Number auto actual, Number auto expected, Where where = Where()) {
    if (static_cast<int64_t>(actual) != static_cast<int64_t>(expected))
        fail_comparison(static_cast<int64_t>(actual), "", static_cast<int64_t>(expected), where);
}

void require_ge(std::integral auto actual, std::integral auto least, Where where = Where()) {
    if (std::cmp_less(actual, least))
        fail_comparison(static_cast<int64_t>(actual), "at least ", static_cast<int64_t>(least),
                        where);
}

void require_le(std::integral auto actual, std::integral auto most, Where where = Where()) {
    if (std::cmp_greater(actual, most))
        fail_comparison(static_cast<int64_t>(actual), "at most ", static_cast<int64_t>(most),
                        where);
}

void require_contains(std::string_view text, std::string_view part, Where where = Where());

// A libfabric call returned 0; or returned -error; or returned any error but -FI_EAGAIN.
void ok(int64_t result, Where where = Where());
void require_error(int64_t result, int error, Where where = Where());
void require_refused(int64_t result, Where where = Where());

// Passes a system call's result through, or fails with its errno.
[[noreturn]] void fail_with_errno(Where where);
template <std::signed_integral Result> Result sys(Result result, Where where = Where()) {
    if (result < 0)
        fail_with_errno(where);
    return result;
}

// A libfabric error number, of either sign, in words.
std::string describe_error(int64_t error);

} // namespace softhfi::test
