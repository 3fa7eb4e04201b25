#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/report/query.hpp"

#include <optional>

namespace softhfi::fabric {

using Words = std::vector<std::string>;

constexpr const char *name_variable = "FI_SOFTHFI_FABRIC";

// What the command line asks for. Each subcommand sets only some of it.
struct Options {
    std::optional<std::string> fabric;
    std::string name = "default";
    std::string variant;
    std::optional<uint64_t> seed;
    std::string svg;
    Query query;
    Words words; // the arguments that are not options
    bool name_given = false;
    bool any_given = false;
};

} // namespace softhfi::fabric
