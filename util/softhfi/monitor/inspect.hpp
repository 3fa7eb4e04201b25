#pragma once

#include <sys/types.h>

namespace softhfi::command {

// `softhfi info --pid`. False, having said why, if the process cannot be asked.
bool inspect(pid_t pid, bool json);

} // namespace softhfi::command
