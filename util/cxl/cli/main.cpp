// softhfi cxl: see softhfi-cxl(1).

#include "prov/accel/process.hpp"
#include "util/cxl/model/figures.hpp"
#include "util/cxl/verify/check.hpp"

#include <charconv>
#include <cstdio>
#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr const char *usage =
    R"(usage: softhfi cxl check [--quick | --thorough] [--seed N] [--verbose]
       softhfi cxl bench [--quick]
       softhfi cxl model [--lanes 16] [--rate 32] [--credits 1024] [--error-rate 0] [--seed 1]
                         [--port-ns 21] [--wire-ns 15] [--memory-ns 110] [--trace FILE [--json]]

check  searches the protocol's states, and runs litmus tests and random accesses
bench  measures the emulation on this machine, as "name value" lines
model  gives a link's latency and bandwidth in modelled time, in the same form
)";

// An option, and what to do with its value (null for one that takes none).
struct Option {
    const char *name;
    bool takes_value;
    std::function<void(const char *)> take;
};

template <class Value> Option flag(const char *name, Value &into, Value value) {
    return {name, false, [&into, value](const char *) { into = value; }};
}

template <class Number> Option number(const char *name, Number &into, Number most) {
    return {name, true, [name, &into, most](std::string_view text) {
                const auto [end, error] = std::from_chars(text.begin(), text.end(), into);
                const bool in_range = into >= Number{} && into <= most; // so not NaN
                if (error != std::errc() || end != text.end() || !in_range)
                    throw std::invalid_argument("--" + std::string(name) + " cannot be \"" +
                                                std::string(text) + '"');
            }};
}

// False if the user asked for help.
bool parse(std::span<char *> words, const std::vector<Option> &options) {
    std::vector<option> table;
    table.reserve(options.size() + 2);
    for (const Option &known : options)
        table.push_back({known.name, known.takes_value ? required_argument : no_argument});
    table.push_back({"help", no_argument, nullptr, 'h'});
    table.emplace_back();
    const auto count = static_cast<int>(words.size());
    for (int code = 0, index = 0;
         (code = getopt_long(count, words.data(), ":h", table.data(), &index)) != -1;) {
        if (code == 'h')
            return false;
        if (code != 0)
            throw std::invalid_argument(std::string("cannot use ") + words[optind - 1]);
        options[index].take(optarg);
    }
    if (optind != count)
        throw std::invalid_argument(std::string("cannot use ") + words[optind]);
    return true;
}

int help() {
    return std::fputs(usage, stdout) < 0 ? 1 : 0;
}

int print(const std::vector<Figure> &figures) {
    for (const Figure &figure : figures)
        std::printf("%s %.*g\n", figure.name.c_str(), figure.value < 1e4 ? 4 : 10, figure.value);
    return checked(std::fflush(stdout), "writing the figures");
}

int run_check(std::span<char *> words) {
    CheckSettings settings;
    if (!parse(words, {flag("quick", settings.depth, CheckSettings::Depth::quick),
                       flag("thorough", settings.depth, CheckSettings::Depth::thorough),
                       flag("verbose", settings.verbose, true),
                       number("seed", settings.seed, UINT64_MAX)}))
        return help();
    return check(settings) ? 0 : 1;
}

int run_bench(std::span<char *> words) {
    bool quick = false;
    if (!parse(words, {flag("quick", quick, true)}))
        return help();
    return print(measure(accel::accelerator_program(), quick));
}

int run_model(std::span<char *> words) {
    ModelSettings settings;
    const char *trace = nullptr;
    if (!parse(words, {number("lanes", settings.link.lanes, UINT32_MAX),
                       number("rate", settings.link.rate_gts, UINT32_MAX),
                       number("credits", settings.link.credits, UINT32_MAX),
                       number("error-rate", settings.link.error_rate, 1.0),
                       number("seed", settings.seed, UINT64_MAX),
                       number("port-ns", settings.latencies.port_ns, 500.0),
                       number("wire-ns", settings.latencies.wire_ns, 1000.0),
                       number("memory-ns", settings.latencies.memory_ns, 10'000.0),
                       flag("json", settings.trace_format, Trace::Format::json),
                       {"trace", true, [&](const char *path) { trace = path; }}}))
        return help();
    if (trace == nullptr && settings.trace_format == Trace::Format::json)
        throw std::invalid_argument("--json is the format of --trace");
    try {
        settings.link.validate();
    } catch (const Error &error) {
        throw std::invalid_argument(error.what());
    }
    const Descriptor file(
        trace == nullptr ? -1 : checked(open(trace, O_WRONLY | O_CREAT | O_TRUNC, 0666), trace));
    settings.trace_fd = file.get();
    return print(model(settings));
}

int run_command(std::span<char *> words) {
    const std::string_view command = words.empty() ? "" : words.front();
    if (command == "check")
        return run_check(words);
    if (command == "bench")
        return run_bench(words);
    if (command == "model")
        return run_model(words);
    if (command == "--help" || command == "-h")
        return help();
    throw std::invalid_argument("choose check, bench or model");
}

} // namespace
} // namespace softhfi::cxl

int main(int argc, char **argv) {
    try {
        return softhfi::cxl::run_command({argv + 1, argv + argc});
    } catch (const std::invalid_argument &error) {
        (void)std::fprintf(stderr, "softhfi: cxl: %s\n%s", error.what(), softhfi::cxl::usage);
        return 2;
    } catch (const std::exception &error) {
        (void)std::fprintf(stderr, "softhfi: cxl: %s\n", error.what());
        return 1;
    }
}
