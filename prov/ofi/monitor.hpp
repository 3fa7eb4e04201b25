#pragma once

#include "prov/ofi/endpoint_core.hpp"

namespace softhfi::ofi {

// Answers `softhfi top` and `softhfi info --pid` for one domain.
class Monitor {
public:
    // A domain that cannot be watched still works.
    void open(Host &host, Waker &service) noexcept;
    // These two need the domain's gate.
    [[nodiscard]] std::string report(std::span<EndpointCore *const> cores, Time now) const;
    void answer(std::span<EndpointCore *const> cores, Time now) const noexcept;

private:
    Descriptor listener_;
    std::optional<uint32_t> rank_;
};

} // namespace softhfi::ofi
