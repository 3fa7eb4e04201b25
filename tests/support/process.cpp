#include "tests/support/process.hpp"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {
bool exiting_early = false;
}

// LeakSanitizer asks this. What a child inherited, or has open when it exits, is no leak.
// NOLINTNEXTLINE(readability-identifier-naming): the name is LeakSanitizer's
extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() {
    return exiting_early ? 1 : 0;
}

namespace softhfi::test {

struct Process::Report {
    enum class Verdict : uint8_t { none, passed, failed, skipped };

    std::atomic<Verdict> verdict; // stored last, by the child
    std::array<char, 4000> text;
};

namespace {

std::string describe_status(int status) {
    return WIFSIGNALED(status)
               ? std::string("a process died of SIG") + sigabbrev_np(WTERMSIG(status))
               : "a process exited with " + std::to_string(WEXITSTATUS(status));
}

[[maybe_unused]] bool another_thread_is_awake() {
    std::error_code unreadable; // a test may have used up the descriptors
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task", unreadable)) {
        std::string line;
        std::getline(std::ifstream(task.path() / "stat"), line);
        const std::string_view state = std::string_view(line).substr(line.rfind(')') + 1);
        if (task.path().filename() != std::to_string(gettid()) &&
            (state.starts_with(" R") || state.starts_with(" D")))
            return true;
    }
    return false;
}

} // namespace

Link::~Link() {
    if (socket_ >= 0)
        close(socket_);
}

Name Link::exchange(const Name &ours, Where where) const {
    put(ours);
    return get<Name>(where);
}

bool Link::has_news(int timeout_ms) const {
    pollfd readable{.fd = socket_, .events = POLLIN};
    return ::poll(&readable, 1, timeout_ms) > 0;
}

void Link::write(const void *bytes, size_t size) const {
    const ssize_t sent = send(socket_, bytes, size, MSG_NOSIGNAL);
    if (sent < 0)
        linger(); // the other side's own failure says more
    require_eq(sys(sent), size);
}

void Link::read(void *bytes, size_t size, Where where) const {
    if (recv(socket_, bytes, size, 0) == static_cast<ssize_t>(size))
        return;
    linger();
    fail("the other process ended, or said something else", where);
}

int Process::fork_child() {
    std::array<int, 2> ends{};
    sys(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()));
    void *page =
        mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "a page can be mapped");
    report_ = static_cast<Report *>(page);

    std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
    // GCC 12's sanitizer does not lock its allocator for a fork. If another thread is allocating,
    // as one that has just started does, the child inherits that lock and hangs.
    for (int waited_ms = 0; waited_ms < 2000 && another_thread_is_awake(); ++waited_ms)
        sleep_ms(1);
#endif
    pid_ = sys(fork());
    close(ends.at(pid_ == 0 ? 0 : 1));
    if (pid_ == 0)
        return ends[1];
    attach(ends[0]);
    return -1;
}

void Process::run_child(Callback<void> body) {
    using enum Report::Verdict;
    die_with_parent();
    forget_all();
    take_late_failures();

    Report::Verdict verdict = passed;
    std::string text;
    try {
        body();
    } catch (const Skipped &why) {
        verdict = skipped;
        text = why.what();
    } catch (const std::exception &why) {
        verdict = failed;
        text = why.what();
    }
    if (const std::string late = take_late_failures(); !late.empty()) {
        verdict = failed;
        text += (text.empty() ? "" : "; also ") + late;
    }
    text.copy(report_->text.data(), report_->text.size() - 1);
    report_->verdict = verdict;
    std::fflush(nullptr);
    _exit(0);
}

Process::~Process() {
    if (status_ < 0) {
        if (waitpid(pid_, &status_, WNOHANG) != pid_)
            kill();
        else if (status_ != 0)
            fail_later(describe_status(status_));
    }
    if (report_->verdict == Report::Verdict::failed)
        fail_later(report_->text.data());
    munmap(report_, sizeof(Report));
}

bool Process::poll() {
    using enum Report::Verdict;
    const Report::Verdict verdict = report_->verdict;
    if (verdict == none || verdict == passed)
        return false;
    report_->verdict = passed; // now that it is passed on
    if (verdict == skipped)
        throw Skipped(report_->text.data());
    throw Failure(report_->text.data());
}

int Process::wait(Where where, int limit_ms) {
    wait_until([&] { return status_ >= 0 || sys(waitpid(pid_, &status_, WNOHANG)) == pid_; },
               "a process to end", where, limit_ms);
    poll();
    return status_;
}

void Process::join(Where where, int limit_ms) {
    if (wait(where, limit_ms) != 0)
        fail(describe_status(status_), where);
}

void Process::kill() {
    ::kill(pid_, SIGKILL);
    waitpid(pid_, &status_, 0);
}

void Process::stop() const {
    sys(::kill(pid_, SIGSTOP));
    siginfo_t change{};
    sys(waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WEXITED | WNOWAIT));
    require_eq(change.si_code, CLD_STOPPED);
}

void Process::resume() const {
    sys(::kill(pid_, SIGCONT));
}

void in_a_child(Callback<void> body, Where where, int limit_ms) {
    Process([&](Link &) { body(); }).join(where, limit_ms);
}

void die_with_parent() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void exit_normally() {
    exiting_early = true;
    std::exit(0);
}

void sleep_forever() {
    for (;;)
        pause();
}

} // namespace softhfi::test
