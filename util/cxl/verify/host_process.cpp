#include "util/cxl/verify/host_process.hpp"

#include "prov/base/unix_message.hpp"

#include <csignal>
#include <cstdio>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr timeval longest_host_answer{.tv_sec = 120};

[[noreturn]] void run_host(int socket, const HostProcess::Program &program) noexcept {
    try {
        std::string handle(handle_length, '\0');
        if (read(socket, handle.data(), handle.size()) == std::ssize(handle)) {
            AttachedRegion region(handle);
            // The first answer only says that the region is attached.
            for (uint64_t word = 0; send_unix_message(socket, bytes_of(word), {}, {}) == 0 &&
                                    read(socket, &word, sizeof word) == sizeof word;)
                word = program(region, word);
        }
    } catch (const std::exception &error) {
        (void)std::fprintf(stderr, "softhfi: the second host: %s\n", error.what());
    }
    _exit(1);
}

} // namespace

HostProcess::HostProcess(const Program &program) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "socketpair");
    socket_ = Descriptor(ends[0]);
    const pid_t pid = fork();
    if (pid == 0)
        run_host(ends[1], program);
    close(ends[1]);
    pid_ = checked(pid, "fork");
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &longest_host_answer,
               sizeof longest_host_answer);
}

void HostProcess::attach(RegionView &region) {
    const std::string handle = region.handle();
    send_unix_message(socket_.get(), std::as_bytes(std::span(handle)), {}, {});
    answer();
}

// If the process has ended, answer() says so.
void HostProcess::ring(uint64_t question) {
    send_unix_message(socket_.get(), bytes_of(question), {}, {});
}

uint64_t HostProcess::answer() {
    uint64_t word = 0;
    if (TEMP_FAILURE_RETRY(read(socket_.get(), &word, sizeof word)) != sizeof word)
        throw Error(ENOTCONN, "the second host has ended, or does not answer");
    return word;
}

void HostProcess::kill() noexcept {
    if (pid_ == 0)
        return;
    ::kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), nullptr, 0);
}

} // namespace softhfi::cxl
