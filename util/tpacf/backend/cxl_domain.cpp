#include "util/tpacf/backend/cxl_domain.hpp"

#include "util/common/installation.hpp"
#include "util/common/text.hpp"
#include "util/tpacf/backend/libfabric.hpp"
#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <cstring>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

void check_fabric(int result, const char *call) {
    if (result != 0)
        fail("{}: {}", call, libfabric().strerror(-result));
}

std::string environment(const char *name) {
    const char *const value = std::getenv(name);
    return value != nullptr ? value : "";
}

// A provider that is on the user's own path is preferred to the one that came with this program.
void extend_provider_path() {
    const Installation installation;
    const std::string path = environment("FI_PROVIDER_PATH");
    const auto readable = [](const std::string &file) { return access(file.c_str(), R_OK) == 0; };
    const auto has_provider = [&](std::string_view directory) {
        return readable(fmt::format("{}/libsofthfi-fi.so", directory));
    };
    if (readable(installation.provider()) && std::ranges::none_of(split(path, ':'), has_provider))
        setenv("FI_PROVIDER_PATH",
               (path + (path.empty() ? "" : ":") + installation.provider_directory()).c_str(), 1);
}

// libfabric reads FI_PROVIDER once, as it starts. The variable is put back after that, because the
// provider would take its own name there as a request to carry MPI's messages.
void widen_provider_filter() {
    const std::string filter = environment("FI_PROVIDER");
    const bool excludes = filter.starts_with('^');
    const std::string list = lower_case(filter.substr(excludes ? 1 : 0));
    std::vector<std::string_view> names = split(list, ',');
    const bool named = std::erase(names, "softhfi") > 0;
    if (filter.empty() || named != excludes)
        return;
    std::string wider = excludes ? "^none" : "softhfi";
    for (const std::string_view name : names)
        wider += fmt::format(",{}", name);
    setenv("FI_PROVIDER", wider.c_str(), 1);
    fi_param *parameters = nullptr;
    if (int count = 0; libfabric().getparams(&parameters, &count) == 0) // This starts libfabric.
        libfabric().freeparams(parameters);
    setenv("FI_PROVIDER", filter.c_str(), 1);
}

} // namespace

void offer_provider(bool beside_mpi) {
    // A library that Debian's libfabric loads would otherwise turn fatal signals into exit(1).
    setenv("IPATH_NO_BACKTRACE", "1", 0);
    extend_provider_path();
    if (beside_mpi)
        widen_provider_filter();
    else
        setenv("FI_PROVIDER", "softhfi", 1);
}

CxlDomain::CxlDomain() {
    const Libfabric &calls = libfabric();
    using Info = std::unique_ptr<fi_info, void (*)(fi_info *)>;
    const Info hints(calls.dupinfo(nullptr), calls.freeinfo);
    if (!hints)
        throw std::bad_alloc();
    hints->fabric_attr->prov_name = strdup("softhfi");
    hints->ep_attr->type = FI_EP_RDM;
    hints->caps = FI_MSG;
    fi_info *found = nullptr;
    if (calls.getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints.get(), &found) != 0)
        fail("libfabric does not find the softhfi provider; `softhfi info` tells more");
    const Info info(found, calls.freeinfo);

    fid_fabric *fabric = nullptr;
    check_fabric(calls.fabric(info->fabric_attr, &fabric, nullptr), "fi_fabric");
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
