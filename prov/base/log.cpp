#include "prov/base/log.hpp"

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>

namespace softhfi {
namespace {

constinit std::atomic<LogSink> current_sink{nullptr};

[[gnu::format(printf, 2, 0)]] void emit(LogSink sink, const char *format,
                                        va_list arguments) noexcept {
    if (sink == nullptr)
        return;
    std::array<char, 1024> line{};
    (void)std::vsnprintf(line.data(), line.size(), format, arguments);
    sink(line.data());
}

} // namespace

void set_log_sink(LogSink sink) noexcept {
    current_sink = sink;
}

void warn(const char *format, ...) noexcept {
    va_list arguments;
    va_start(arguments, format);
    emit(current_sink, format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...) noexcept {
    va_list arguments;
    va_start(arguments, format);
    emit([](const char *line) { (void)std::fprintf(stderr, "softhfi: %s\n", line); }, format,
         arguments);
    va_end(arguments);
}

} // namespace softhfi
