#include "prov/clients/verbs/domain.hpp"

#include "prov/clients/verbs/failure.hpp"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <rdma/fi_errno.h>

namespace softhfi::verbs {
namespace {

// A program would report only that it cannot open the device.
[[noreturn]] void report_no_provider(const char *cause) {
    std::fprintf(stderr, "softhfi0: %s; `softhfi info` tells more\n", cause);
    refuse(ENODEV, "there is no provider");
}

void *in_libfabric(const char *name) {
    static void *const library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_GLOBAL);
    void *const function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr)
        report_no_provider("libfabric.so.1 does not load");
    return function;
}

#define LIBFABRIC(name) reinterpret_cast<decltype(&(name))>(in_libfabric(#name))

} // namespace

// An endpoint that has lost messages stays open at the first try. A memory region stays open while
// a peer is in the middle of using it, and its memory must not go back to the program before that.
void FidCloser::operator()(fid *object) const noexcept {
    int result = fi_close(object);
    if (result != 0)
        result = fi_close(object);
    while (result == -FI_EBUSY && object->fclass == FI_CLASS_MR)
        result = fi_close(object);
}

void InfoFreer::operator()(fi_info *info) const noexcept { // NOLINT(bugprone-exception-escape)
    LIBFABRIC(fi_freeinfo)(info);                          // The library has been loaded by now.
}

Info copy_of(const fi_info *info) {
    Info copy(LIBFABRIC(fi_dupinfo)(info));
    if (!copy)
        throw std::bad_alloc();
    return copy;
}

Info softhfi_info(fi_ep_type type, uint64_t capabilities) {
    const Info hints = copy_of(nullptr);
    hints->fabric_attr->prov_name = strdup("softhfi");
    hints->caps = capabilities;
    hints->ep_attr->type = type;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    fi_info *found = nullptr;
    if (LIBFABRIC(fi_getinfo)(FI_VERSION(1, 17), nullptr, nullptr, 0, hints.get(), &found) != 0)
        report_no_provider("libfabric does not find the softhfi provider");
    return Info(found);
}

bool is_in(const void *code, std::string_view library) noexcept {
    Dl_info object{};
    return dladdr(code, &object) != 0 &&
           std::string_view(basename(object.dli_fname)).starts_with(library);
}

Domain::Domain(Info info) : info_(std::move(info)) {
    fid_fabric *fabric = nullptr;
    check_fabric(LIBFABRIC(fi_fabric)(info_->fabric_attr, &fabric, nullptr), "fi_fabric");
    fabric_.reset(fabric);
    fid_domain *domain = nullptr;
    check_fabric(fi_domain(fabric, info_.get(), &domain, nullptr), "fi_domain");
    domain_.reset(domain);
}

} // namespace softhfi::verbs
