#pragma once

#include <memory>
#include <rdma/fi_domain.h>
#include <string_view>

namespace softhfi::verbs {

struct FidCloser {
    void operator()(fid *object) const noexcept;
    void operator()(auto *object) const noexcept { (*this)(&object->fid); }
};
template <class Object> using Open = std::unique_ptr<Object, FidCloser>;

struct InfoFreer {
    void operator()(fi_info *info) const noexcept;
};
using Info = std::unique_ptr<fi_info, InfoFreer>;

// This library enters every process of a job, and Debian's libfabric takes 0.2 s to load. So these
// calls load it, and the rest of the library uses only its inline ones.
Info copy_of(const fi_info *info);
// What the softhfi provider offers for endpoints of a type. It says why if there is nothing.
Info softhfi_info(fi_ep_type type, uint64_t capabilities);

// True if the code lies in a library whose file's name begins so.
bool is_in(const void *code, std::string_view library) noexcept;

// A fabric and a domain of the provider, which any thread may use.
class Domain {
public:
    explicit Domain(Info info);

    [[nodiscard]] fi_info *info() const noexcept { return info_.get(); }
    [[nodiscard]] fid_fabric *fabric() const noexcept { return fabric_.get(); }
    [[nodiscard]] fid_domain *get() const noexcept { return domain_.get(); }

private:
    Info info_;
    Open<fid_fabric> fabric_;
    Open<fid_domain> domain_;
};

} // namespace softhfi::verbs
