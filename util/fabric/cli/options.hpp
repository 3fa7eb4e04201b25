#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/report/query.hpp"

#include <optional>

namespace softhfi::fabric {

using Words = std::vector<std::string>;

constexpr const char *name_variable = "FI_SOFTHFI_FABRIC";

struct PredictOptions {
    [[nodiscard]] bool replays() const {
        return compute && *compute != "measured" && *compute != "none";
    }

    std::string host;
    uint32_t ranks_per_host = 1;
    bool verbs =
        false; // softhfi has acted on it, so it is here for the command that replays a seed.
    std::optional<std::string> compute;
    std::optional<uint64_t> explore;
    std::string record;
    std::string json;
    std::string trace;
};

struct CalibrateOptions {
    std::string host;
    std::string output = "-";
};

// What the command line asks for. Each subcommand sets only some of it.
struct Options {
    std::optional<std::string> fabric;
    std::string name = "default";
    std::string variant;
    std::optional<uint64_t> seed;
    std::string svg;
    Query query;
    PredictOptions predict;
    CalibrateOptions calibrate;
    Words words; // the arguments that are not options
    bool name_given = false;
    bool any_given = false;
};

} // namespace softhfi::fabric
