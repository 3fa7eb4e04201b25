#include "util/cxl/verify/testbed.hpp"

#include <csignal>
#include <cstdio>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr Time longest_answer = std::chrono::seconds(120);

[[noreturn]] void run_device(int fd, const softhfi_device_attr &attr,
                             const Testbed::Program &program, unsigned index) noexcept {
    try {
        softhfi_device *device = nullptr;
        device_call(softhfi_device_open(fd, &attr, &device));
        program(device, index);
        device_call(softhfi_device_close(device));
        _exit(0);
    } catch (const Error &error) {
        if (error.code() != ENOTCONN)
            (void)std::fprintf(stderr, "softhfi: device %u: %s\n", index, error.what());
    } catch (...) {
    }
    _exit(1);
}

} // namespace

int device_call(int result) {
    if (result < 0)
        throw Error(-result, softhfi_device_last_error());
    return result;
}

Testbed::Children::~Children() {
    for (const pid_t pid : pids) {
        if (pid != 0) {
            kill(pid, SIGKILL);
            waitpid(pid, nullptr, 0);
        }
    }
}

Testbed::Testbed(const Shape &shape, const Program &program) {
    std::vector<Descriptor> sockets;
    for (unsigned index = 0; index < shape.devices; ++index) {
        std::array<int, 2> ends{};
        checked(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "socketpair");
        sockets.emplace_back(ends[0]);
        const pid_t pid = fork();
        if (pid == 0)
            run_device(ends[1], shape.device, program, index);
        close(ends[1]);
        children_.pids.push_back(checked(pid, "fork"));
    }
    region_ = std::make_unique<Region>(shape.bytes, shape.mode, shape.rules);
    for (Descriptor &socket : sockets)
        ports_.push_back(region_->open_port(std::move(socket), shape.link));
}

uint64_t Testbed::ask(unsigned device, uint64_t question) {
    port(device).ring(question);
    return answer(device);
}

uint64_t Testbed::answer(unsigned device) {
    return port(device).wait_for_doorbell(longest_answer);
}

bool Testbed::join(unsigned device) {
    int status = 0;
    checked(waitpid(std::exchange(children_.pids[device], 0), &status, 0), "waitpid");
    return status == 0;
}

Region::Mode Testbed::best_mode() {
    try {
        const Region trial(1, Region::Mode::faults);
        return Region::Mode::faults;
    } catch (const Error &error) {
        if (error.code() != EPERM)
            throw;
        return Region::Mode::explicit_acquire;
    }
}

void answer_doorbells(softhfi_device *device, const std::function<uint64_t(uint64_t)> &answer) {
    for (uint64_t question = 0; softhfi_device_wait(device, &question, -1) == 0;)
        device_call(softhfi_device_ring(device, answer(question)));
}

} // namespace softhfi::cxl
