#include "tests/support/check.hpp"

#include <rdma/fi_errno.h>

#include <cerrno>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace softhfi::test {
namespace {

std::vector<std::string> &traces() {
    thread_local std::vector<std::string> stack;
    return stack;
}

struct LateFailures {
    std::mutex mutex;
    std::string text;
};

LateFailures &late_failures() {
    static LateFailures failures;
    return failures;
}

} // namespace

Trace::Trace(std::string_view what) {
    traces().emplace_back(what);
}

Trace::Trace(std::string_view what, uint64_t value)
    : Trace(std::string(what) + " " + std::to_string(value)) {}

Trace::~Trace() {
    traces().pop_back();
}

void fail(std::string_view why, Where where) {
    std::string_view file = where.file_name();
    if (const size_t start = file.rfind("tests/"); start != std::string_view::npos)
        file.remove_prefix(start);
    std::string text = std::string(file) + ":" + std::to_string(where.line()) + ": ";
    text += why;
    for (const std::string &trace : traces())
        text += " [" + trace + "]";
    throw Failure(text);
}

void skip(std::string_view why) {
    throw Skipped(std::string(why));
}

void fail_later(std::string_view why) {
    const std::scoped_lock lock(late_failures().mutex);
    std::string &text = late_failures().text;
    text.append(text.empty() ? "" : "; ").append(why);
}

std::string take_late_failures() {
    const std::scoped_lock lock(late_failures().mutex);
    return std::exchange(late_failures().text, {});
}

void fail_comparison(int64_t actual, const char *relation, int64_t expected, Where where) {
    fail("got " + std::to_string(actual) + ", expected " + relation + std::to_string(expected),
         where);
}

void require_eq(std::string_view actual, std::string_view expected, Where where) {
    if (actual != expected)
        fail("got '" + std::string(actual) + "', expected '" + std::string(expected) + "'", where);
}

void require_contains(std::string_view text, std::string_view part, Where where) {
    if (text.find(part) == std::string_view::npos)
        fail("'" + std::string(part) + "' is not in '" + std::string(text) + "'", where);
}

void ok(int64_t result, Where where) {
    require_error(result, 0, where);
}

void require_error(int64_t result, int error, Where where) {
    if (result != -error)
        fail("got " + describe_error(result) + ", expected " + describe_error(-error), where);
}

void require_refused(int64_t result, Where where) {
    if (result >= 0 || result == -FI_EAGAIN)
        fail("got " + describe_error(result) + ", expected a refusal", where);
}

void fail_with_errno(Where where) {
    fail(describe_error(errno), where);
}

std::string describe_error(int64_t error) {
    return std::to_string(error) + " (" + fi_strerror(static_cast<int>(std::abs(error))) + ")";
}

} // namespace softhfi::test
