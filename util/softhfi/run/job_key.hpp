#pragma once

#include <string>

namespace softhfi::command {

// Whether a launcher started this process as one rank of several, each with a `softhfi run`.
bool started_per_rank();

// A key for a job that has none. It is random, unless ranks must arrive at it separately: then it
// is a digest of the launcher's name for the job, or empty if the launcher gives none.
std::string make_job_key();

} // namespace softhfi::command
