// Times an empty job from its submission to its completion: on a SoftHFI accelerator, or as an
// empty kernel on the first OpenCL device that is a CPU.
#include "tests/support/endpoint.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cstdio>
#include <rdma/fi_ext_softhfi.h>

namespace softhfi::test {
namespace {

void time_jobs(Callback<void> run_one) {
    constexpr int warm_up = 200;
    constexpr int repeats = 10'000;
    double start = 0;
    for (int job = -warm_up; job < repeats; ++job) {
        if (job == 0)
            start = now_seconds();
        run_one();
    }
    std::printf("empty job\t%.3f\tus\n", 1e6 * (now_seconds() - start) / repeats);
}

void time_softhfi_jobs() {
    Domain domain({.cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC}});
    const Queue queue(domain);
    fi_softhfi_cxl_ops *cxl = nullptr;
    ok(fi_open_ops(domain.domain.id(), FI_SOFTHFI_CXL_OPS, 0, reinterpret_cast<void **>(&cxl),
                   nullptr));
    const softhfi_region_attr attr{sizeof attr, 1, SOFTHFI_REGION_EXPLICIT};
    Owned<softhfi_region> region;
    Owned<softhfi_accel> accel;
    ok(cxl->region_open(domain.domain, &attr, region.out()));
    ok(cxl->accel_open(region, nullptr, queue.cq, accel.out()));
    time_jobs([&] {
        const softhfi_job job{sizeof job, "empty"};
        fi_cq_entry entry{};
        ok(cxl->submit(accel, &job));
        require_eq(fi_cq_sread(queue.cq, &entry, 1, nullptr, patience_ms), 1);
    });
}

cl_device_id cpu_device() {
    std::array<cl_platform_id, 16> platforms{};
    cl_uint count = 0;
    clGetPlatformIDs(platforms.size(), platforms.data(), &count);
    cl_device_id device = nullptr;
    for (cl_uint index = 0; index < count && index < platforms.size(); ++index)
        if (clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS)
            return device;
    fail("there is no OpenCL device that is a CPU");
}

void time_opencl_kernels() {
    cl_device_id device = cpu_device();
    const char *source = "kernel void empty() {}";
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    require_eq(clBuildProgram(program, 1, &device, "", nullptr, nullptr), CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "empty", nullptr);
    time_jobs([&] {
        const size_t one = 1;
        require_eq(
            clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr),
            CL_SUCCESS);
        require_eq(clFinish(queue), CL_SUCCESS);
    });
}

} // namespace
} // namespace softhfi::test

int main(int argc, char **argv) try {
    if (argc == 2 && std::string_view(argv[1]) == "opencl")
        softhfi::test::time_opencl_kernels();
    else
        softhfi::test::time_softhfi_jobs();
    return 0;
} catch (const std::exception &error) {
    (void)std::fprintf(stderr, "jobs: %s\n", error.what());
    return 1;
}
