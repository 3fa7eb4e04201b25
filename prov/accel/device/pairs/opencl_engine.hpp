#pragma once

#include "accel/device/pairs/engine.hpp"

#include <string>

namespace softhfi::pairs {

// The dual tree, with its leaves on an OpenCL device.
class OpenClEngine {
public:
    // The devices that have double precision, GPUs first. None in a build without OpenCL.
    static std::vector<std::string> devices();
    // Throws Error(ENODEV) if there is no such device.
    static std::unique_ptr<OpenClEngine> open(size_t device);

    virtual ~OpenClEngine() = default;
    [[nodiscard]] virtual Tally count(const Tree &a, const Tree &b, const Request &request,
                                      const Team &team) const = 0;
};

} // namespace softhfi::pairs
