#include "util/common/process.hpp"

#include "prov/base/error.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi {

void allow_all_descriptors() noexcept {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void become(Arguments command) {
    std::vector<char *> argv;
    for (std::string &argument : command)
        argv.push_back(argument.data());
    argv.push_back(nullptr);
    execvp(argv[0], argv.data());
    const int code = errno;
    std::fprintf(stderr, "softhfi: cannot run %s: %s\n", argv[0], describe_errno(code).c_str());
    _exit(code == ENOENT ? 127 : 126);
}

pid_t start_child(const Arguments &command, const sigset_t &mask,
                  const std::function<void()> &prepare) {
    const pid_t parent = getpid();
    if (const pid_t child = checked(fork(), "fork"); child != 0)
        return child;
    // SIGKILL cannot be relayed, and a launcher needs the chance to end its ranks.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    prepare();
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    become(command);
}

bool was_typed(int number, int code) noexcept {
    return code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
}

std::string shell_word(const std::string &word) {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("_-+./:,@%=", letter) != nullptr;
    };
    if (!word.empty() && std::ranges::all_of(word, plain))
        return word;
    std::string quoted = "'";
    for (const char letter : word)
        quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
    return quoted + "'";
}

int supervise(const Arguments &command) {
    // Job control must stop us along with the child, or the shell would wait for ever.
    sigset_t relayed;
    sigfillset(&relayed);
    for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU})
        sigdelset(&relayed, stop);
    sigset_t original;
    sigprocmask(SIG_BLOCK, &relayed, &original);
    const auto inherited = std::signal(SIGCHLD, SIG_DFL); // if ignored, no status would be kept

    const pid_t child = start_child(command, original, [&] { std::signal(SIGCHLD, inherited); });

    for (;;) {
        siginfo_t received{};
        const int number = sigwaitinfo(&relayed, &received);
        if (number == SIGCHLD) {
            int status = 0;
            if (checked(waitpid(child, &status, WNOHANG), "waitpid") == child)
                return status;
            continue;
        }
        if (number > 0 && !was_typed(number, received.si_code))
            kill(child, number);
    }
}

void end_as(int wait_status) {
    if (!WIFSIGNALED(wait_status))
        std::exit(WEXITSTATUS(wait_status));
    const int number = WTERMSIG(wait_status);
    const rlimit no_core{0, 0}; // ours would overwrite the child's
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(number);
    std::exit(128 + number); // the first process of a PID namespace survives its own signals
}

} // namespace softhfi
