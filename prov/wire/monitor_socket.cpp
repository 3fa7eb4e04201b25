#include "prov/wire/monitor_socket.hpp"

#include "prov/base/error.hpp"
#include "prov/base/random.hpp"

#include <sstream>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

// A name goes on with the pid and a random number.
std::string monitor_prefix() {
    return "softhfi-monitor/" + std::to_string(geteuid()) + "/";
}

Descriptor in_memory(const std::string &text) {
    Descriptor memory(checked(memfd_create("softhfi-report", MFD_CLOEXEC), "memfd_create"));
    checked(write(memory.get(), text.data(), text.size()), "writing a report");
    return memory;
}

} // namespace

Descriptor listen_for_report_requests() {
    return listen_locally(monitor_prefix() + std::to_string(getpid()) + "/" +
                          std::to_string(random_token()));
}

void answer_report_requests(const Descriptor &listener,
                            const std::function<std::string()> &report) {
    Descriptor memory;
    for (int left = SOMAXCONN; left >= 0; --left) { // later callers raise their own event
        const Descriptor caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!caller)
            return;
        if (!same_user_pid(caller))
            continue;
        if (!memory)
            memory = in_memory(report());
        send_locally(caller, bytes_of('r'), {}, std::array{memory.get()});
    }
}

std::vector<std::string> find_monitors() {
    return find_listeners(monitor_prefix());
}

pid_t pid_in_name(const std::string &name) {
    pid_t pid = 0;
    std::istringstream(name.substr(monitor_prefix().size())) >> pid;
    return pid;
}

std::optional<std::string> read_report(const Descriptor &socket) {
    std::array<std::byte, 1> word{};
    Descriptor memory;
    if (receive_locally(socket, word, {&memory, 1}).shortage)
        throw Error(EMFILE, "receiving a report: " + describe_errno(EMFILE));
    if (!memory)
        return std::nullopt;
    std::string text(static_cast<size_t>(checked(lseek(memory.get(), 0, SEEK_END), "lseek")), '\0');
    checked(pread(memory.get(), text.data(), text.size(), 0), "reading a report");
    return text;
}

} // namespace softhfi::wire
