// softhfi accel: lists the accelerators, or is one. It starts on every run of tpacf, so it loads
// nothing that it can do without.
#include "prov/base/error.hpp"
#include "util/accel/server.hpp"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <getopt.h>
#include <sched.h>
#include <thread>

using namespace softhfi;
using namespace softhfi::accel;

namespace {

constexpr const char *usage = R"(usage: softhfi accel [--list]
Lists this machine's accelerators: name, kernels and description, with tabs between.

When a program opens an accelerator, SoftHFI runs this command as the device, with:
  --engine=NAME      which of them to be (cpu)
  --threads=N        how many threads compute (one for each CPU it may use)
  --cache-bytes=N    the size of its CXL.cache cache (262144)
)";

struct Arguments {
    bool help = false;
    bool list = false;
    Settings settings;
    softhfi_device_attr device{sizeof device};
};

template <class Number> Number positive(std::string_view text) {
    Number value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || value == 0)
        throw std::invalid_argument('"' + std::string(text) + "\" is not a positive number");
    return value;
}

unsigned usable_cpus() noexcept {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0
               ? static_cast<unsigned>(CPU_COUNT(&cpus))
               : std::max(std::thread::hardware_concurrency(), 1U);
}

Arguments parse(int argc, char **argv) {
    static constexpr std::array<option, 6> options{
        {{"help", no_argument, nullptr, 'h'},
         {"list", no_argument, nullptr, 'l'},
         {"engine", required_argument, nullptr, 'e'},
         {"threads", required_argument, nullptr, 't'},
         {"cache-bytes", required_argument, nullptr, 'c'},
         {}}};
    Arguments arguments;
    arguments.list = argc == 1 && std::getenv("SOFTHFI_DEVICE_FD") == nullptr;
    arguments.settings.threads = usable_cpus();
    for (int code = 0; (code = getopt_long(argc, argv, ":h", options.data(), nullptr)) != -1;) {
        if (code == 'h')
            arguments.help = true;
        else if (code == 'l')
            arguments.list = true;
        else if (code == 'e')
            arguments.settings.engine = optarg;
        else if (code == 't')
            arguments.settings.threads = positive<unsigned>(optarg);
        else if (code == 'c')
            arguments.device.cache_bytes = positive<size_t>(optarg);
        else
            throw std::invalid_argument(std::string("cannot use ") + argv[optind - 1]);
    }
    if (optind != argc)
        throw std::invalid_argument(std::string("cannot use ") + argv[optind]);
    return arguments;
}

void list() {
    for (Offer &offer : offers(kernel_types())) {
        std::ranges::replace_if(
            offer.engine.description, [](char c) { return iscntrl(c & 255); }, ' ');
        std::printf("%s\t%s\t%s\n", offer.engine.name.c_str(), offer.kernels.c_str(),
                    offer.engine.description.c_str());
    }
    checked(std::fflush(stdout), "writing the list");
}

// The process ends as soon as the host has gone, even in the middle of a kernel. Nothing is lost by
// that, since kernels leave no modified lines in the cache.
[[noreturn]] void be_device(Arguments arguments) {
    arguments.settings.engine = full_engine_name(kernel_types(), arguments.settings.engine);
    (void)std::signal(SIGINT, SIG_IGN); // what Ctrl-C means is for the host to decide
    softhfi_device *device = nullptr;
    if (const int result = softhfi_device_open(-1, &arguments.device, &device))
        throw Error(-result, softhfi_device_last_error());
    std::thread([device] {
        for (uint64_t unused = 0; softhfi_device_wait(device, &unused, -1) == 0;) {
        }
        std::_Exit(0);
    }).detach();
    serve(*device, kernel_types(), arguments.settings);
    std::_Exit(0);
}

} // namespace

int main(int argc, char **argv) {
    try {
        const Arguments arguments = parse(argc, argv);
        if (arguments.help)
            return std::fputs(usage, stdout) < 0 ? 1 : 0;
        if (!arguments.list)
            be_device(arguments);
        list();
        return 0;
    } catch (const std::invalid_argument &error) {
        (void)std::fprintf(stderr, "softhfi: accel: %s\n%s", error.what(), usage);
        return 2;
    } catch (const std::exception &error) {
        (void)std::fprintf(stderr, "softhfi: accel: %s\n", error.what());
        return 1;
    }
}
