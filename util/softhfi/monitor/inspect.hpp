#pragma once

#include <sys/types.h>

namespace softhfi::command {

// `softhfi info --pid`: shows a process or, if it has no endpoint, its descendants. Returns false,
// having said why, if one of them cannot be asked.
bool inspect(pid_t pid, bool json);

} // namespace softhfi::command
