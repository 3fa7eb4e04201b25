#pragma once

#include "util/tpacf/pairs/engine.hpp"

#include <string>

namespace softhfi::pairs {

// A tree that an OpenCL device can read, for as long as both it and the tree last.
class LentTree {
public:
    virtual ~LentTree() = default;
};

// The dual tree, on an OpenCL device.
class OpenClEngine {
public:
    // The devices that have double precision, GPUs first. None in a build without OpenCL.
    static std::vector<std::string> devices();
    // Throws if there is no such device.
    static std::unique_ptr<OpenClEngine> open(size_t device);

    virtual ~OpenClEngine() = default;
    [[nodiscard]] virtual std::unique_ptr<LentTree> lend(const Tree &tree) const = 0;
    [[nodiscard]] virtual Tally count(const LentTree &a, const LentTree &b, const Request &request,
                                      const Team &team) const = 0;
};

} // namespace softhfi::pairs
