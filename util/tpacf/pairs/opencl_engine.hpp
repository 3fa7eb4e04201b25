#pragma once

#include "util/tpacf/pairs/space_engine.hpp"

#include <string>

namespace softhfi::pairs {

// A tree that an OpenCL device can read, for as long as both it and the tree last.
class DeviceTree {
public:
    virtual ~DeviceTree() = default;
};

// The dual tree, on an OpenCL device.
class OpenClEngine {
public:
    // The devices that have double precision, GPUs first. None in a build without OpenCL.
    static std::vector<std::string> devices();
    // Throws if there is no such device.
    static std::unique_ptr<OpenClEngine> open(size_t device);

    virtual ~OpenClEngine() = default;
    [[nodiscard]] virtual std::unique_ptr<DeviceTree> upload(const Tree &tree) const = 0;
    [[nodiscard]] virtual Histograms count(const DeviceTree &a, const DeviceTree &b,
                                           const Request &request,
                                           const ThreadPool &pool) const = 0;
};

// The same for counts in three dimensions, on one of OpenClEngine::devices().
class OpenClSpaceEngine {
public:
    // Throws if there is no such device.
    static std::unique_ptr<OpenClSpaceEngine> open(size_t device);

    virtual ~OpenClSpaceEngine() = default;
    [[nodiscard]] virtual std::unique_ptr<DeviceTree> upload(const BoxTree &tree) const = 0;
    [[nodiscard]] virtual std::vector<Sum> count(const DeviceTree &a, const DeviceTree &b,
                                                 const SpaceRequest &request,
                                                 const ThreadPool &pool) const = 0;
};

} // namespace softhfi::pairs
