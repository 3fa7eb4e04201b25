#include "tests/support/statistics.hpp"

#include "tests/support/host.hpp"

#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

namespace softhfi::test {

void collect_statistics() {
    const int file = sys(memfd_create("statistics", MFD_CLOEXEC));
    set_variable("FI_SOFTHFI_STATS", "/proc/self/fd/" + std::to_string(file));
}

Statistics::Statistics(const Name &endpoint, pid_t process) {
    const char *path = std::getenv("FI_SOFTHFI_STATS");
    if (path == nullptr)
        fail("FI_SOFTHFI_STATS is not set");
    const std::string whose =
        R"("pid":)" + std::to_string(process) + R"(,"address":")" + endpoint.text() + '"';
    for (const std::string &line : split(read_file(path), '\n'))
        if (line.find(whose) != std::string::npos)
            line_ = line.substr(0, line.find_last_not_of(' ') + 1);
    require(!line_.empty(), "the statistics have a line with " + whose);
}

uint64_t Statistics::operator[](std::string_view counter) const {
    const std::string key = '"' + std::string(counter) + "\":";
    require_contains(line_, key);
    return std::stoull(line_.substr(line_.find(key) + key.size()));
}

} // namespace softhfi::test
