#pragma once

#include "util/common/process.hpp"

#include <optional>
#include <string>

namespace softhfi::command {

// The program that models a fabric, by its path in the build tree.
constexpr const char *fabric_program = "util/fabric/softhfi-fabric";

struct RunOptions {
    std::optional<std::string> wire;
    std::optional<std::string> fabric;
    std::optional<std::string> stats;
    bool verbs = false;
    bool print_env = false;
    Arguments command;
};

// `softhfi run`. It returns only after --print-env; otherwise it ends as its command does.
void run(const RunOptions &options);

// Throws if the provider would not accept this as FI_SOFTHFI_WIRE.
void check_wire(const std::string &wire);

// Gives this process the environment of a job on the fabric wire.
void prepare_for_fabric(bool verbs);

} // namespace softhfi::command
