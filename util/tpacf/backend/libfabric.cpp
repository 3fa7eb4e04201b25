#include "util/tpacf/backend/libfabric.hpp"

#include "util/tpacf/failure.hpp"

#include <dlfcn.h>

namespace softhfi::tpacf {
namespace {

Libfabric load_libfabric() {
    void *const library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (library == nullptr)
        fail("cannot load libfabric: {}", dlerror());
    const auto find = [&]<class Call>(Call &call, const char *name) {
        call = reinterpret_cast<Call>(dlsym(library, name));
        if (call == nullptr)
            fail("libfabric has no {}", name);
    };
    Libfabric calls{};
    find(calls.dupinfo, "fi_dupinfo");
    find(calls.fabric, "fi_fabric");
    find(calls.freeinfo, "fi_freeinfo");
    find(calls.freeparams, "fi_freeparams");
    find(calls.getinfo, "fi_getinfo");
    find(calls.getparams, "fi_getparams");
    find(calls.strerror, "fi_strerror");
    return calls;
}

} // namespace

const Libfabric &libfabric() {
    static const Libfabric calls = load_libfabric();
    return calls;
}

} // namespace softhfi::tpacf
