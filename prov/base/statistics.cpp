#include "base/statistics.hpp"

#include "base/descriptor.hpp"
#include "base/error.hpp"

#include <algorithm>
#include <cctype>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace softhfi {
namespace {

constexpr int format_version = 1;

// Linux allows any byte in a host's name; the ones that DNS would not become '?'.
std::string host_name() {
    utsname system{};
    uname(&system);
    std::string name = system.nodename;
    std::ranges::replace_if(
        name, [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
    return name;
}

std::string json_line(Address endpoint, const Counters &counters) {
    std::string line = R"({"version":)" + std::to_string(format_version) + R"(,"host":")" +
                       host_name() + R"(","pid":)" + std::to_string(getpid()) + R"(,"address":")" +
                       endpoint.text() + R"(","counters":{)";
    counters.for_each([&](const char *name, uint64_t value) {
        line.append("\"").append(name).append("\":").append(std::to_string(value)).append(",");
    });
    line.back() = '}';
    return line + "}\n";
}

} // namespace

void report_statistics(const Parameters &parameters, Address endpoint, const Counters &counters) {
    if (!parameters.stats)
        return;
    const std::string what = "FI_SOFTHFI_STATS: " + parameters.stats_path;
    Descriptor file;
    if (!parameters.stats_path.empty())
        file = Descriptor(checked(
            open(parameters.stats_path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666),
            what.c_str()));
    // One write, so that the lines of ranks that close together do not mix.
    const std::string line = json_line(endpoint, counters);
    const ssize_t written =
        checked(write(file ? file.get() : STDERR_FILENO, line.data(), line.size()), what.c_str());
    if (static_cast<size_t>(written) != line.size())
        throw Error(ENOSPC, what + ": the line was cut short");
}

} // namespace softhfi
