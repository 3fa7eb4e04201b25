#include "prov/clients/verbs/modelled_time.hpp"

#include <dlfcn.h>

namespace softhfi::verbs {

const AdapterClock *adapter_clock() noexcept {
    static const void *const table = dlsym(RTLD_DEFAULT, "softhfi_adapter_clock");
    return static_cast<const AdapterClock *>(table);
}

} // namespace softhfi::verbs
