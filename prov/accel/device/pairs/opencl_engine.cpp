#include "accel/device/pairs/opencl_engine.hpp"

#include "accel/device/pairs/opencl_source.hpp"
#include "base/error.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace softhfi::pairs {
namespace {

template <class Handle> using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, int (*)(Handle)>;

void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS)
        throw Error(EIO, std::string(call) + " failed with OpenCL error " + std::to_string(status));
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

std::vector<cl_device_id> usable_devices() {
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

// Null for no data.
template <class T> Owned<cl_mem> lend(cl_context context, std::span<const T> data) {
    if (data.empty())
        return {nullptr, clReleaseMemObject};
    return create("clCreateBuffer", clCreateBuffer, clReleaseMemObject, context,
                  CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, data.size_bytes(),
                  const_cast<T *>(data.data()));
}

struct Item {
    cl_uint own, other, other_points, first_slot, last_slot, first_sum;
};
static_assert(leaf_size == 32 && sizeof(Leaf) == 768 && sizeof(Sum) == 24);

// What all of a job's threads use on the device.
struct Shared {
    cl_device_id device;
    cl_context context;
    cl_program program;
    cl_mem edges, own_leaves, own_weights, other_leaves, other_weights;
};

// Walks branches on one thread, and sends their leaves to the device in batches.
class LeafBatcher {
public:
    LeafBatcher(const Shared &shared, TreePair trees, const Request &request)
        : shared_(shared), trees_(trees), request_(request),
          queue_(create("clCreateCommandQueue", clCreateCommandQueue, clReleaseCommandQueue,
                        shared.context, shared.device, cl_command_queue_properties{})),
          kernel_(create("clCreateKernel", clCreateKernel, clReleaseKernel, shared.program,
                         "bin_leaves")),
          device_sums_(create("clCreateBuffer", clCreateBuffer, clReleaseMemObject, shared.context,
                              CL_MEM_READ_WRITE, batch_sums * sizeof(Sum), nullptr)) {}

    void count(size_t unit) {
        const auto on_whole = [&](const NodePair &pair) {
            tally_.add(pair.own->region, pair.other->region, pair.first_slot,
                       all_pairs(*pair.own, *pair.other));
        };
        const auto on_leaves = [&](const NodePair &pair) { add(pair); };
        Walk{trees_, request_.edges, request_.angles, on_whole, on_leaves}.from(
            trees_.own.nodes()[trees_.own.branches()[unit]]);
    }

    const Tally &finish() {
        flush();
        return tally_;
    }

private:
    static constexpr size_t batch_sums = size_t{1} << 17;
    static constexpr size_t group = 32;

    void add(const NodePair &pair) {
        const cl_uint slots = pair.last_slot - pair.first_slot + 1;
        if (sum_count_ + slots > batch_sums)
            flush();
        items_.push_back({pair.own->first_leaf, pair.other->first_leaf, pair.other->points,
                          pair.first_slot, pair.last_slot, sum_count_});
        sum_count_ += slots;
    }

    void set_arguments(auto... arguments) {
        cl_uint index = 0;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
        (check(clSetKernelArg(kernel_.get(), index++, sizeof arguments, &arguments),
               "clSetKernelArg"),
         ...);
    }

    void flush() {
        if (items_.empty())
            return;
        request_.heed();
        const Owned<cl_mem> items = lend<Item>(shared_.context, items_);
        const cl_uint flags = (trees_.same() ? 1 : 0) | (trees_.own.weighted() ? 2 : 0) |
                              (trees_.other.weighted() ? 4 : 0) | (request_.angles ? 8 : 0);
        set_arguments(items.get(), static_cast<cl_uint>(items_.size()), flags, shared_.edges,
                      static_cast<cl_uint>(request_.edges.size()), shared_.own_leaves,
                      shared_.own_weights, shared_.other_leaves, shared_.other_weights,
                      device_sums_.get());
        const size_t all = (items_.size() + group - 1) / group * group;
        check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), 1, nullptr, &all, &group, 0,
                                     nullptr, nullptr),
              "clEnqueueNDRangeKernel");
        sums_.resize(sum_count_);
        check(clEnqueueReadBuffer(queue_.get(), device_sums_.get(), CL_TRUE, 0,
                                  sums_.size() * sizeof(Sum), sums_.data(), 0, nullptr, nullptr),
              "clEnqueueReadBuffer");

        for (const Item &item : items_)
            for (cl_uint slot = item.first_slot; slot <= item.last_slot; ++slot)
                tally_.add(trees_.own.node_of(item.own).region,
                           trees_.other.node_of(item.other).region, slot,
                           sums_[item.first_sum + slot - item.first_slot]);
        items_.clear();
        sum_count_ = 0;
    }

    const Shared &shared_;
    TreePair trees_;
    const Request &request_;
    Owned<cl_command_queue> queue_;
    Owned<cl_kernel> kernel_;
    Owned<cl_mem> device_sums_;
    std::vector<Item> items_;
    std::vector<Sum> sums_;
    cl_uint sum_count_ = 0;
    Tally tally_ = request_.empty_tally();
};

class BuiltEngine final : public OpenClEngine {
public:
    explicit BuiltEngine(cl_device_id device)
        : device_(device), context_(create("clCreateContext", clCreateContext, clReleaseContext,
                                           nullptr, 1U, &device_, nullptr, nullptr)),
          program_(create("clCreateProgramWithSource", clCreateProgramWithSource, clReleaseProgram,
                          context_.get(), 1U, const_cast<const char **>(&opencl_source), nullptr)) {
        if (clBuildProgram(program_.get(), 1, &device_, "-w", nullptr, nullptr) != CL_SUCCESS) {
            std::array<char, 16384> log{};
            clGetProgramBuildInfo(program_.get(), device_, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                                  log.data(), nullptr);
            throw Error(EIO, std::string("the OpenCL kernel does not build: ") + log.data());
        }
    }

    [[nodiscard]] Tally count(const Tree &a, const Tree &b, const Request &request,
                              const Team &team) const override {
        if (a.size() == 0 || b.size() == 0)
            return request.empty_tally();
        const TreePair trees = pair_up(a, b);
        std::vector<double> squared(request.edges.size());
        std::ranges::transform(request.edges, squared.begin(), &Edge::squared);

        std::vector<Owned<cl_mem>> loans;
        const auto on_device = [&](auto data) {
            return loans.emplace_back(lend(context_.get(), data)).get();
        };
        Shared shared{device_,
                      context_.get(),
                      program_.get(),
                      on_device(std::span<const double>(squared)),
                      on_device(trees.own.leaves()),
                      on_device(trees.own.weights())};
        shared.other_leaves = trees.same() ? shared.own_leaves : on_device(trees.other.leaves());
        shared.other_weights = trees.same() ? shared.own_weights : on_device(trees.other.weights());
        return share_out(trees.own.branches().size(), request, team,
                         [&] { return std::make_unique<LeafBatcher>(shared, trees, request); });
    }

private:
    cl_device_id device_;
    Owned<cl_context> context_;
    Owned<cl_program> program_;
};

} // namespace

std::vector<std::string> OpenClEngine::devices() {
    std::vector<std::string> names;
    for (cl_device_id device : usable_devices())
        names.emplace_back(property<std::array<char, 512>>(device, CL_DEVICE_NAME).data());
    return names;
}

std::unique_ptr<OpenClEngine> OpenClEngine::open(size_t device) {
    const std::vector<cl_device_id> devices = usable_devices();
    if (device >= devices.size())
        throw Error(ENODEV, "there is no such OpenCL device with double precision");
    return std::make_unique<BuiltEngine>(devices[device]);
}

} // namespace softhfi::pairs
