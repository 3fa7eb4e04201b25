#include "util/softhfi/monitor/query.hpp"

#include "prov/base/error.hpp"
#include "prov/wire/monitor_socket.hpp"
#include "util/common/process.hpp"

#include <fmt/format.h>
#include <fstream>
#include <poll.h>
#include <sstream>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi::command {
namespace {

std::string about_process(pid_t pid, const char *file) {
    std::ifstream stream(fmt::format("/proc/{}/{}", pid, file));
    std::string text;
    std::getline(stream, text, '\0');
    if (text.ends_with('\n'))
        text.pop_back();
    return text;
}

struct ProcessStatus {
    char state = '?';
    pid_t parent = 0;
};

ProcessStatus status_of(pid_t pid) {
    const std::string line = about_process(pid, "stat");
    ProcessStatus status;
    // These follow the command's name, which is in parentheses and may hold any character.
    std::istringstream(line.substr(line.rfind(')') + 1)) >> status.state >> status.parent;
    return status;
}

bool is_or_descends_from(pid_t pid, pid_t ancestor) {
    while (pid > 0 && pid != ancestor)
        pid = status_of(pid).parent;
    return pid == ancestor;
}

// A process that has long been stopped has a full listen queue, so we cannot connect to learn its
// pid. The socket's name has the pid too, but anybody could have chosen that name. We believe it
// only if that process is ours and is stopped.
std::optional<pid_t> stopped_owner(const std::string &name) {
    const pid_t pid = wire::pid_in_name(name);
    struct stat process{};
    const bool ours =
        stat(fmt::format("/proc/{}", pid).c_str(), &process) == 0 && process.st_uid == geteuid();
    return ours && is_stopped(pid) ? std::optional(pid) : std::nullopt;
}

Json parse_report(pid_t pid, const std::string &text) {
    Json answer = Json::parse(text, nullptr, false);
    if (!answer.is_object() || answer.value("version", Json()) != wire::report_version)
        throw Error(EPROTO, fmt::format("process {} runs a SoftHFI too new for this command", pid));
    return answer;
}

} // namespace

bool is_stopped(pid_t pid) {
    const char state = status_of(pid).state;
    return state == 'T' || state == 't';
}

std::vector<DomainReport> query_domains(std::chrono::milliseconds timeout,
                                        std::optional<pid_t> ancestor) {
    using std::chrono::steady_clock;
    allow_all_descriptors(); // every domain is asked at once
    std::vector<std::pair<DomainReport, Descriptor>> asked;
    for (const std::string &name : wire::find_monitors()) {
        Descriptor socket = wire::connect_locally(name);
        if (!socket && errno != EAGAIN && errno != ECONNREFUSED)
            checked(-1, "asking a process");
        const std::optional<pid_t> pid = socket            ? wire::same_user_pid(socket)
                                         : errno == EAGAIN ? stopped_owner(name)
                                                           : std::nullopt;
        if (pid && (!ancestor || is_or_descends_from(*pid, *ancestor)))
            asked.emplace_back(DomainReport{name, *pid, about_process(*pid, "comm"), {}},
                               std::move(socket));
    }

    const steady_clock::time_point deadline = steady_clock::now() + timeout;
    std::vector<DomainReport> reports;
    for (auto &[report, socket] : asked) {
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now());
        const int wait_ms =
            is_stopped(report.pid) ? 0 : std::max(0, static_cast<int>(left.count()));
        if (pollfd reply{socket.get(), POLLIN, 0};
            socket && TEMP_FAILURE_RETRY(poll(&reply, 1, wait_ms)) > 0) {
            const std::optional<std::string> text = wire::read_report(socket);
            if (text)
                report.answer = parse_report(report.pid, *text);
            else if (std::ranges::count(wire::find_monitors(), report.name) == 0)
                continue; // it has closed, rather than failed to answer
        }
        reports.push_back(std::move(report));
    }
    std::ranges::sort(reports, {}, [](auto &each) { return std::tie(each.pid, each.name); });
    return reports;
}

} // namespace softhfi::command
