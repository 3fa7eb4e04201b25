#include "prov/wire/verbs/owned.hpp"

#include <sys/resource.h>

namespace softhfi::wire {

void fail_verb(int error, const std::string &what) {
    throw Error(error, what + ": " + describe_errno(error));
}

// The kernel says EPERM where the limit is 0.
void fail_to_lock(int error, const std::string &what) {
    rlimit locked{};
    if ((error != ENOMEM && error != EPERM) || getrlimit(RLIMIT_MEMLOCK, &locked) != 0 ||
        locked.rlim_cur == RLIM_INFINITY)
        fail_verb(error, what);
    throw Error(ENOMEM, what + ": " + describe_errno(error) +
                            "; the locked-memory limit (ulimit -l) of " +
                            std::to_string(locked.rlim_cur >> 10) +
                            " KiB may be too low, as each endpoint locks about 3 MiB");
}

} // namespace softhfi::wire
