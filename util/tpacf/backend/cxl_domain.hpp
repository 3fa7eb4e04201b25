#pragma once

#include <memory>
#include <rdma/fi_domain.h>
#include <rdma/fi_ext_softhfi.h>

namespace softhfi::tpacf {

struct FidCloser {
    void operator()(auto *object) const noexcept { fi_close(&object->fid); }
};
template <class Object> using Open = std::unique_ptr<Object, FidCloser>;

// Lets libfabric find the softhfi provider, even if FI_PROVIDER_PATH or FI_PROVIDER was set for
// some other. Unless MPI will use libfabric too, it looks for no other. Call this before
// MPI_Init(), and before there are threads.
void offer_provider(bool beside_mpi);

// A domain of the softhfi provider, its CXL extension, and a queue for jobs' completions.
class CxlDomain {
public:
    CxlDomain();

    [[nodiscard]] const fi_softhfi_cxl_ops &cxl() const noexcept { return *cxl_; }
    [[nodiscard]] fid_domain *domain() const noexcept { return domain_.get(); }
    [[nodiscard]] fid_cq *queue() const noexcept { return queue_.get(); }

    // Throws if a call of the extension failed.
    void check(int result, const char *doing) const;

private:
    Open<fid_fabric> fabric_;
    Open<fid_domain> domain_;
    Open<fid_cq> queue_;
    fi_softhfi_cxl_ops *cxl_ = nullptr;
};

} // namespace softhfi::tpacf
