#include "util/tpacf/backend/cxl_domain.hpp"

#include "util/common/installation.hpp"
#include "util/tpacf/failure.hpp"

#include <cstring>
#include <rdma/fi_errno.h>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

void check_fabric(int result, const char *call) {
    if (result != 0)
        fail("{}: {}", call, fi_strerror(-result));
}

} // namespace

void offer_provider() {
    const Installation installation;
    if (access(installation.provider().c_str(), R_OK) == 0) // The user's own setting stays.
        setenv("FI_PROVIDER_PATH", installation.provider_directory().c_str(), 0);
}

CxlDomain::CxlDomain() {
    using Info = std::unique_ptr<fi_info, void (*)(fi_info *)>;
    const Info hints(fi_allocinfo(), fi_freeinfo);
    if (!hints)
        throw std::bad_alloc();
    hints->fabric_attr->prov_name = strdup("softhfi");
    hints->ep_attr->type = FI_EP_RDM;
    hints->caps = FI_MSG;
    fi_info *found = nullptr;
    if (fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints.get(), &found) != 0)
        fail("libfabric does not find the softhfi provider: FI_PROVIDER_PATH must lead to it, and "
             "FI_PROVIDER must not leave it out; `softhfi info` tells more");
    const Info info(found, fi_freeinfo);

    fid_fabric *fabric = nullptr;
    check_fabric(fi_fabric(info->fabric_attr, &fabric, nullptr), "fi_fabric");
    fabric_.reset(fabric);
    fid_domain *domain = nullptr;
    check_fabric(fi_domain(fabric, info.get(), &domain, nullptr), "fi_domain");
    domain_.reset(domain);
    fi_cq_attr attributes{.format = FI_CQ_FORMAT_CONTEXT};
    fid_cq *queue = nullptr;
    check_fabric(fi_cq_open(domain, &attributes, &queue, nullptr), "fi_cq_open");
    queue_.reset(queue);
    check_fabric(
        fi_open_ops(&domain->fid, FI_SOFTHFI_CXL_OPS, 0, reinterpret_cast<void **>(&cxl_), nullptr),
        "fi_open_ops");
}

void CxlDomain::check(int result, const char *doing) const {
    if (result != 0)
        fail("cannot {}: {}", doing, cxl_->last_error());
}

} // namespace softhfi::tpacf
