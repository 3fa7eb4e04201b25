#pragma once

// OpenCL's C interface, with owners for its handles and exceptions for its errors.

#include "util/tpacf/pairs/opencl_engine.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace softhfi::pairs {

template <class Handle> using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, int (*)(Handle)>;

inline void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS)
        throw std::runtime_error(std::string(call) + " failed with OpenCL error " +
                                 std::to_string(status));
}

template <class Handle>
Owned<Handle> create(const char *call, auto make, int (*release)(Handle), auto... arguments) {
    cl_int status = CL_SUCCESS;
    Owned<Handle> handle(make(arguments..., &status), release);
    check(status, call);
    return handle;
}

template <class T> T property(cl_device_id device, cl_device_info name) {
    T value{};
    clGetDeviceInfo(device, name, sizeof value, &value, nullptr);
    return value;
}

inline std::vector<cl_device_id> usable_devices() {
    std::array<cl_platform_id, 16> platforms{};
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count) != CL_SUCCESS)
        return {};
    std::vector<cl_device_id> usable;
    for (size_t p = 0; p < std::min<size_t>(platform_count, platforms.size()); ++p) {
        std::array<cl_device_id, 64> ids{};
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), &count);
        for (size_t d = 0; d < std::min<size_t>(count, ids.size()); ++d)
            if (property<cl_device_fp_config>(ids[d], CL_DEVICE_DOUBLE_FP_CONFIG) != 0)
                usable.push_back(ids[d]);
    }
    std::ranges::stable_partition(usable, [](cl_device_id device) {
        return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
    });
    return usable;
}

inline bool is_cpu(cl_device_id device) {
    return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

// Returns null if there is no data.
template <class T> Owned<cl_mem> buffer_of(cl_context context, std::span<const T> data) {
    if (data.empty())
        return {nullptr, clReleaseMemObject};
    return create("clCreateBuffer", clCreateBuffer, clReleaseMemObject, context,
                  CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, data.size_bytes(),
                  const_cast<T *>(data.data()));
}

inline cl_device_id usable_device(size_t number) {
    const std::vector<cl_device_id> devices = usable_devices();
    if (number >= devices.size())
        throw std::runtime_error("there is no such OpenCL device with double precision");
    return devices[number];
}

void set_arguments(cl_kernel kernel, auto... arguments) {
    cl_uint index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
    (check(clSetKernelArg(kernel, index++, sizeof arguments, &arguments), "clSetKernelArg"), ...);
}

// A source that is built for one device.
struct Program {
    Program(cl_device_id id, const char *source, const std::string &options)
        : device(id), context(create("clCreateContext", clCreateContext, clReleaseContext, nullptr,
                                     1U, &device, nullptr, nullptr)),
          built(create("clCreateProgramWithSource", clCreateProgramWithSource, clReleaseProgram,
                       context.get(), 1U, &source, nullptr)) {
        if (clBuildProgram(built.get(), 1, &device, ("-w " + options).c_str(), nullptr, nullptr) !=
            CL_SUCCESS) {
            std::array<char, 16384> log{};
            clGetProgramBuildInfo(built.get(), device, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                                  log.data(), nullptr);
            throw std::runtime_error(std::string("the OpenCL kernel does not build: ") +
                                     log.data());
        }
    }

    [[nodiscard]] Owned<cl_command_queue> make_queue() const {
        return create("clCreateCommandQueue", clCreateCommandQueue, clReleaseCommandQueue,
                      context.get(), device, cl_command_queue_properties{});
    }

    [[nodiscard]] Owned<cl_kernel> make_kernel(const char *name) const {
        return create("clCreateKernel", clCreateKernel, clReleaseKernel, built.get(), name);
    }

    cl_device_id device;
    Owned<cl_context> context;
    Owned<cl_program> built;
};

// A tree's arrays on a device.
template <class Sorted> struct TreeBuffers final : DeviceTree {
    TreeBuffers(cl_context context, const Sorted &uploaded)
        : tree(uploaded), nodes(buffer_of(context, uploaded.nodes())),
          leaves(buffer_of(context, uploaded.leaves())),
          weights(buffer_of(context, uploaded.weights())) {}

    const Sorted &tree;
    Owned<cl_mem> nodes, leaves, weights;
};

} // namespace softhfi::pairs
