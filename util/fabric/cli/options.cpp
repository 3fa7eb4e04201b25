#include "util/fabric/cli/options.hpp"

#include "util/fabric/config/text.hpp"

#include <fmt/core.h>
#include <getopt.h>

namespace softhfi::fabric {
namespace {

constexpr std::array<option, 11> long_options{{
    {"fabric", required_argument, nullptr, 'f'},
    {"name", required_argument, nullptr, 'n'},
    {"variant", required_argument, nullptr, 'v'},
    {"seed", required_argument, nullptr, 's'},
    {"output", required_argument, nullptr, 'o'},
    {"from", required_argument, nullptr, 'a'},
    {"to", required_argument, nullptr, 'b'},
    {"svg", required_argument, nullptr, 'g'},
    {"json", no_argument, nullptr, 'j'},
    {"help", no_argument, nullptr, 'h'},
}};

void take_option(Options &options, int letter, const std::string &value) {
    switch (letter) {
    case 'f':
        options.fabric = value;
        break;
    case 'n':
        options.name = value;
        break;
    case 'v':
        options.variant = value;
        break;
    case 's':
        if (!(options.seed = parse<uint64_t>(value)))
            fail<UsageFailure>("--seed takes a whole number");
        break;
    case 'o':
        for (const std::string_view section : split(value, ','))
            options.query.sections.emplace_back(section);
        break;
    case 'a':
        options.query.from = value;
        break;
    case 'b':
        options.query.to = value;
        break;
    case 'g':
        options.svg = value;
        break;
    case 'j':
        options.query.format = Query::Format::json;
        break;
    default:
        options.help = true;
    }
}

} // namespace

Options read_options(std::string_view letters, int argc, char **argv) {
    Options options;
    if (const char *name = std::getenv(name_variable); name != nullptr && *name != '\0')
        options.name = name;
    for (int letter = 0;
         (letter = getopt_long(argc, argv, ":ho:", long_options.data(), nullptr)) >= 0;) {
        if (letter == ':')
            fail<UsageFailure>("{} needs a value", argv[optind - 1]);
        if (letter == '?')
            fail<UsageFailure>("unknown option {}", argv[optind - 1]);
        if (letter != 'h' && letters.find(static_cast<char>(letter)) == std::string_view::npos)
            fail<UsageFailure>("{} takes no --{}", argv[0],
                               std::ranges::find(long_options, letter, &option::val)->name);
        options.given += static_cast<char>(letter);
        take_option(options, letter, optarg != nullptr ? optarg : "");
    }
    if (options.query.from.empty() != options.query.to.empty())
        fail<UsageFailure>("--from and --to go together");
    options.words.assign(argv + optind, argv + argc);
    return options;
}

} // namespace softhfi::fabric
