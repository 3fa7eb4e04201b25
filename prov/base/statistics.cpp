#include "prov/base/statistics.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace softhfi {
namespace {

constexpr int format_version = 1;

std::string json_line(Address endpoint, const Counters &counters) {
    utsname system{};
    uname(&system);
    return JsonObject()
               .add("version", format_version)
               .add("host", system.nodename)
               .add("pid", getpid())
               .add("address", endpoint.text())
               .add("counters", counters_json(counters))
               .text() +
           "\n";
}

} // namespace

JsonObject counters_json(const Counters &counters) {
    JsonObject object;
    counters.for_each([&](const char *name, uint64_t value) { object.add(name, value); });
    return object;
}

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
