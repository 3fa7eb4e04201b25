#include "util/fabric/driver/process_states.hpp"

#include "util/common/text.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <unistd.h>

namespace softhfi::fabric {
namespace {

struct Status {
    char state = 'X';
    pid_t parent = 0;
};

// Calls visit(id, status) for each process or thread in a directory of /proc.
void for_each_status(const std::string &directory, auto &&visit) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::optional<pid_t> id = parse<pid_t>(entry->path().filename().native());
        std::string line;
        if (!id || !std::getline(std::ifstream(entry->path() / "stat"), line, '\0'))
            continue;
        Status status;
        std::istringstream(line.substr(line.rfind(')') + 1)) >> status.state >> status.parent;
        visit(*id, status);
    }
}

} // namespace

Activity activity_of(pid_t pid) {
    Activity most = Activity::unknown;
    for_each_status("/proc/" + std::to_string(pid) + "/task", [&](pid_t, Status status) {
        const char state = status.state;
        most = std::max(most, state == 'T' || state == 't'   ? Activity::stopped
                              : state == 'R' || state == 'D' ? Activity::busy
                                                             : Activity::asleep);
    });
    return most;
}

std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t pid) noexcept {
    clockid_t clock{};
    timespec time{};
    if (pid == 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return std::nullopt;
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::vector<pid_t> own_descendants() {
    std::multimap<pid_t, pid_t> children;
    for_each_status("/proc",
                    [&](pid_t pid, Status status) { children.emplace(status.parent, pid); });
    std::vector<pid_t> found{getpid()};
    for (size_t next = 0; next < found.size(); ++next)
        while (const auto child = children.extract(found[next]))
            found.push_back(child.mapped());
    found.erase(found.begin());
    return found;
}

} // namespace softhfi::fabric
