#include "wire/verbs/owned.hpp"

#include <sys/resource.h>

namespace softhfi::wire {

// Queues lie in locked memory too, and the kernel says EPERM where the limit is 0.
void fail_verb(int error, const std::string &what) {
    rlimit locked{};
    if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
        locked.rlim_cur != RLIM_INFINITY)
        throw Error(ENOMEM, what + ": the locked-memory limit (ulimit -l) of " +
                                std::to_string(locked.rlim_cur >> 10) +
                                " KiB is too low, as each endpoint locks about 3 MiB");
    throw Error(error, what + ": " + describe_errno(error));
}

} // namespace softhfi::wire
