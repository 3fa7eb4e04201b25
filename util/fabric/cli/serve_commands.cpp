// softhfi fabric and softhfi run, which serve a model in the foreground and in the background.

#include "prov/base/error.hpp"
#include "prov/base/random.hpp"
#include "prov/wire/fabric_socket.hpp"
#include "util/common/process.hpp"
#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/cli/server.hpp"
#include "util/fabric/cli/sources.hpp"

#include <csignal>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace softhfi::fabric {
namespace {

void warn_of_credit_loop(const Model &model) {
    if (!model.manager().routes().credit_loop.empty())
        print_warning("the routes have a credit loop, which softhfi report shows");
}

void serve(Model &model, Descriptor listener, const Descriptor &until) {
    allow_all_descriptors();
    JobObserver nobody;
    Driver driver(model, {}, nobody);
    Server(model, std::move(listener), driver).run(until);
}

// Whether the process with this directory in /proc has a thread that has not ended. Its program can
// be read only while its first thread lives, and `task` has a link for each thread and two more.
bool is_running(int directory) noexcept {
    char letter = 0;
    struct stat threads{};
    return readlinkat(directory, "exe", &letter, 1) > 0 || errno == EACCES ||
           (fstatat(directory, "task", &threads, 0) == 0 && threads.st_nlink > 3);
}

// Becomes readable when that process has ended, even if its parent has not yet waited for it. A
// pidfd would do the same, but needs Linux 5.3.
Descriptor watch_for_end(int directory) {
    Descriptor ended(checked(eventfd(0, EFD_CLOEXEC), "eventfd"));
    std::thread([directory, event = ended.get()] {
        while (is_running(directory))
            std::this_thread::sleep_for(20ms);
        eventfd_write(event, 1);
    }).detach();
    return ended;
}

// Leaves the model as an orphan in a session of its own, which ends when this process does.
void serve_in_background(Model &model, const std::string &name) {
    // A child of fork() keeps no Descriptor, so these two go as plain numbers.
    const int listener =
        checked(fcntl(wire::listen_as_fabric(name).get(), F_DUPFD_CLOEXEC, 3), "dup");
    const int job = checked(open("/proc/self", O_PATH | O_CLOEXEC), "/proc/self");
    if (const pid_t child = checked(fork(), "fork")) {
        waitpid(child, nullptr, 0);
        return;
    }
    try {
        setsid();
        if (checked(fork(), "fork") == 0)
            serve(model, Descriptor(listener), watch_for_end(job));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "softhfi: %s\n", error.what());
    }
    _exit(0);
}

} // namespace

void fabric_command(const Options &options) {
    if (!options.words.empty()) {
        if (options.fabric || !options.variant.empty())
            fail<UsageFailure>("either serve a fabric, or give one a command");
        print(ask_fabric(options.name, options.words));
        return;
    }
    Model model(plan_of(options));
    warn_of_credit_loop(model);
    Descriptor listener = wire::listen_as_fabric(options.name);
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, nullptr);
    const Descriptor ended(checked(signalfd(-1, &endings, SFD_CLOEXEC), "signalfd"));
    const size_t hfis = model.topology().hfis().size();
    print(fmt::format("Serving the fabric \"{}\": {} HFIs, {} switches.\n", options.name, hfis,
                      model.topology().size() - hfis));
    serve(model, std::move(listener), ended);
}

// This process becomes the job, so the job gets its signals and returns its exit status directly.
void run_command(const Options &options) {
    if (options.words.empty())
        fail<UsageFailure>("expected -- and then a command");
    Model model(plan_of(options));
    warn_of_credit_loop(model);
    const std::string name = fmt::format("run-{:016x}", random_token());
    serve_in_background(model, name);
    setenv(name_variable, name.c_str(), 1);
    become(options.words);
}

} // namespace softhfi::fabric
