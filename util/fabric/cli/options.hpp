#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/report/query.hpp"

#include <optional>
#include <stdexcept>

namespace softhfi::fabric {

using Words = std::vector<std::string>;

constexpr const char *name_variable = "FI_SOFTHFI_FABRIC";

struct Options {
    std::optional<std::string> fabric;
    std::string name = "default";
    std::string variant;
    std::optional<uint64_t> seed;
    std::string svg;
    Query query;
    Words words;
    std::string given; // the options' letters
    bool help = false;
};

// argv[0] is the subcommand, and `letters` are the short names, in options.cpp, of those it takes.
Options read_options(std::string_view letters, int argc, char **argv);

} // namespace softhfi::fabric
