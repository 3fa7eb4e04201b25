#include "util/fabric/predict/job.hpp"

#include "prov/base/error.hpp"
#include "util/fabric/driver/process_states.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::fabric {

Job::Job(const Arguments &command, int input, int output) {
    prctl(PR_SET_CHILD_SUBREAPER, 1); // so that orphans still descend from us
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t taken;
    sigemptyset(&taken);
    for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
        sigaddset(&taken, number);
    sigprocmask(SIG_BLOCK, &taken, &original_mask_);
    signals_ = Descriptor(checked(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
    child_ = start_child(command, original_mask_, [&] {
        if (input >= 0)
            dup2(input, STDIN_FILENO);
        for (const int own : {STDOUT_FILENO, STDERR_FILENO})
            if (output >= 0)
                dup2(output, own);
    });
}

Job::~Job() {
    for (std::vector<pid_t> left; !(left = own_descendants()).empty();) {
        for (const pid_t pid : left)
            kill(pid, SIGKILL);
        if (wait(nullptr) < 0)
            break;
    }
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void Job::take_news() {
    for (signalfd_siginfo news{}; read(signals_.get(), &news, sizeof news) > 0;) {
        const auto number = static_cast<int>(news.ssi_signo);
        if (number == SIGCHLD)
            continue;
        if (number != SIGUSR1 && number != SIGUSR2)
            interruption_ = number;
        if (!was_typed(number, news.ssi_code) && !status_)
            kill(child_, number);
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == child_)
            status_ = status;
}

void Job::stop() {
    constexpr auto patience = std::chrono::seconds(3);
    for (const pid_t pid : own_descendants())
        kill(pid, SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!own_descendants().empty() && std::chrono::steady_clock::now() < deadline) {
        pollfd watched{signals_.get(), POLLIN, 0};
        poll(&watched, 1, 100);
        take_news();
    }
}

} // namespace softhfi::fabric
