#include "base/log.hpp"

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

namespace softhfi {
namespace {
constinit std::atomic<LogSink> current_sink{nullptr};
}

void set_log_sink(LogSink sink) noexcept {
    current_sink = sink;
}

void warn(const char *format, ...) noexcept { // NOLINT(cert-dcl50-cpp): checked as printf is
    const LogSink sink = current_sink;
    if (sink == nullptr)
        return;
    std::array<char, 512> line{};
    va_list arguments;
    va_start(arguments, format);
    (void)std::vsnprintf(line.data(), line.size(), format, arguments);
    va_end(arguments);
    sink(line.data());
}

} // namespace softhfi
