// softhfi accel: lists the accelerators, or is one. It starts on every run of tpacf, so it loads
// nothing that it can do without.
#include "prov/base/error.hpp"
#include "util/accel/server.hpp"
#include "util/common/command_line.hpp"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <sched.h>
#include <thread>

using namespace softhfi;
using namespace softhfi::accel;

namespace {

constexpr const char *program_name = "softhfi accel";

unsigned usable_cpus() noexcept {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0
               ? static_cast<unsigned>(CPU_COUNT(&cpus))
               : std::max(std::thread::hardware_concurrency(), 1U);
}

void list() {
    for (Offer &offer : offers(kernel_types())) {
        std::ranges::replace_if(
            offer.engine.description, [](char c) { return iscntrl(c & 255); }, ' ');
        std::printf("%s\t%s\t%s\n", offer.engine.name.c_str(), offer.kernels.c_str(),
                    offer.engine.description.c_str());
    }
}

// The process ends as soon as the host has gone, even in the middle of a kernel. Nothing is lost by
// that, since kernels leave no modified lines in the cache.
[[noreturn]] void be_device(Settings settings, const softhfi_device_attr &attr) {
    settings.engine = full_engine_name(kernel_types(), settings.engine);
    (void)std::signal(SIGINT, SIG_IGN); // what Ctrl-C means is for the host to decide
    softhfi_device *device = nullptr;
    if (const int result = softhfi_device_open(-1, &attr, &device))
        throw Error(-result, softhfi_device_last_error());
    std::thread([device] {
        for (uint64_t unused = 0; softhfi_device_wait(device, &unused, -1) == 0;) {
        }
        std::_Exit(0);
    }).detach();
    serve(*device, kernel_types(), settings);
    std::_Exit(0);
}

int run_command(std::vector<std::string> arguments) {
    bool listing = arguments.empty() && std::getenv("SOFTHFI_DEVICE_FD") == nullptr;
    Settings settings;
    settings.threads = usable_cpus();
    softhfi_device_attr attr{sizeof attr};

    CommandLine line(program_name, "Lists this machine's accelerators, or is one of them.");
    OptionGroup(line.app())
        .flag("--list", "Print each one's name, kernels and description (the default)", listing);
    OptionGroup add(line.app(), "When SoftHFI starts this command as a device");
    add.word("--engine", "NAME", "Which accelerator to be (default cpu)", settings.engine);
    add.whole("--threads", "How many threads compute (default: one a CPU)", 1, UINT32_MAX,
              settings.threads);
    add.whole("--cache-bytes", "The size of its cache (default 262144)", 1, SIZE_MAX,
              attr.cache_bytes);

    if (const std::optional<std::string> answer = line.parse(std::move(arguments)))
        fmt::print("{}", *answer);
    else if (listing)
        list();
    else
        be_device(settings, attr);
    return EXIT_SUCCESS;
}

} // namespace

int main(int argc, char **argv) {
    return run_program(program_name, EXIT_FAILURE,
                       [&] { return run_command({argv + 1, argv + argc}); });
}
