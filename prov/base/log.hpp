#pragma once

namespace softhfi {

// Warnings go to the sink that the program sets. The provider's is libfabric's log.
using LogSink = void (*)(const char *line);
void set_log_sink(LogSink sink) noexcept;

[[gnu::cold, gnu::format(printf, 1, 2)]] void warn(const char *format, ...) noexcept;
// For what the user must see, such as a setting that cannot be honoured. This goes to stderr, since
// that log is off by default.
[[gnu::cold, gnu::format(printf, 1, 2)]] void complain(const char *format, ...) noexcept;

} // namespace softhfi
