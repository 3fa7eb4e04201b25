#pragma once

#include "util/fabric/cli/options.hpp"

// The subcommands. Each throws what goes wrong.
namespace softhfi::fabric {

void calibrate_command(const Options &options);
void fabric_command(const Options &options);
int predict_command(const Options &options); // returns the exit status
void run_command(const Options &options);
void report_command(const Options &options);
void sim_command(const Options &options);

} // namespace softhfi::fabric
