#pragma once

#include "prov/base/service_thread.hpp"
#include "prov/ofi/endpoint_core.hpp"

namespace softhfi::ofi {

// Answers `softhfi top` and `softhfi info --pid` for one domain.
class Monitor {
public:
    // A domain that cannot be watched still works.
    void open(Service &service) noexcept;
    // Needs the domain's gate.
    void answer(std::span<EndpointCore *const> cores) const noexcept;

private:
    Descriptor listener_;
    std::optional<uint32_t> rank_;
};

} // namespace softhfi::ofi
