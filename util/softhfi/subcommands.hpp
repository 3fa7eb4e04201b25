#pragma once

#include "util/softhfi/run/run.hpp"

#include <initializer_list>

namespace softhfi::command {

// A subcommand that is a program of its own, so that `softhfi run` stays small and starts at once.
// The program gets the arguments that follow the subcommand's name.
struct Delegate {
    const char *name;
    const char *summary;
    const char *program;     // its path in the build tree; installed, it is in libexec/softhfi
    bool wants_name = false; // it serves several subcommands, so the name is its first argument
    bool runs_job = false;   // on a fabric of its own, in the environment of softhfi run
};

inline const std::initializer_list<Delegate> delegates{
    {"accel", "List the accelerators, or be one", "util/accel/softhfi-accel"},
    {"calibrate", "Fit a host profile to tables of latency and bandwidth", fabric_program, true},
    {"cxl", "Check, measure or model the CXL emulation", "util/cxl/softhfi-cxl"},
    {"fabric", "Serve a modelled fabric, or give it a command", fabric_program, true},
    {"predict", "Predict how long an MPI job would take on a fabric", fabric_program, true, true},
    {"report", "Show a modelled fabric's nodes, routes, errors and load", fabric_program, true},
    {"sim", "Run synthetic traffic on a modelled fabric", fabric_program, true},
};

} // namespace softhfi::command
