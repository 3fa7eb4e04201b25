#include "util/tpacf/pairs/opencl_engine.hpp"

#include "util/tpacf/pairs/opencl_source.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <sstream>
#include <stdexcept>

namespace softhfi::pairs {
namespace {

template <class Handle> using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, int (*)(Handle)>;

void check(cl_int status, const char *call) {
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

bool is_cpu(cl_device_id device) {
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

struct Item {
    cl_uint leaf_node, root, edge;
};
static_assert(leaf_size == 32 && sizeof(Leaf) == 768 && sizeof(Node) == 64 && sizeof(Edge) == 24 &&
              sizeof(Sum) == 24);

cl_uint index_of(const Node &node, const Tree &tree) noexcept {
    return static_cast<cl_uint>(&node - tree.nodes().data());
}

struct TreeBuffers final : DeviceTree {
    TreeBuffers(cl_context context, const Tree &uploaded)
        : tree(uploaded), nodes(buffer_of(context, uploaded.nodes())),
          leaves(buffer_of(context, uploaded.leaves())),
          weights(buffer_of(context, uploaded.weights())) {}

    const Tree &tree;
    Owned<cl_mem> nodes, leaves, weights;
};

// The kernel, built for one device.
struct Program {
    explicit Program(cl_device_id id)
        : device(id), lanes(is_cpu(id) ? 2 : leaf_size),
          group(is_cpu(id) || property<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < 4 * lanes
                    ? lanes
                    : 4 * lanes),
          context(create("clCreateContext", clCreateContext, clReleaseContext, nullptr, 1U, &device,
                         nullptr, nullptr)),
          built(create("clCreateProgramWithSource", clCreateProgramWithSource, clReleaseProgram,
                       context.get(), 1U, const_cast<const char **>(&opencl_source), nullptr)) {
        std::ostringstream options;
        options << "-w -DLANES=" << lanes << " -DGROUP=" << group << " -DSLACK=" << std::hexfloat
                << slack;
        const cl_int status =
            clBuildProgram(built.get(), 1, &device, options.str().c_str(), nullptr, nullptr);
        if (status != CL_SUCCESS) {
            std::array<char, 16384> log{};
            clGetProgramBuildInfo(built.get(), device, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                                  log.data(), nullptr);
            throw std::runtime_error(std::string("the OpenCL kernel does not build: ") +
                                     log.data());
        }
    }

    cl_device_id device;
    size_t lanes; // work items to a leaf: few on a CPU, where each repeats the walk
    size_t group; // work items to a group: a GPU is not kept full by groups of one leaf
    Owned<cl_context> context;
    Owned<cl_program> built;
};

// What all of a job's threads use on the device.
struct Shared {
    const Program &program;
    const TreeBuffers &own;
    const TreeBuffers &other;
    Owned<cl_mem> edges;
};

// Lists what the device has to do for each branch, and sends that in batches. Each thread has its
// own.
class Batcher {
public:
    Batcher(const Shared &shared, const Request &request)
        : shared_(shared), trees_{shared.own.tree, shared.other.tree}, request_(request),
          queue_(create("clCreateCommandQueue", clCreateCommandQueue, clReleaseCommandQueue,
                        shared.program.context.get(), shared.program.device,
                        cl_command_queue_properties{})),
          kernel_(create("clCreateKernel", clCreateKernel, clReleaseKernel,
                         shared.program.built.get(), "sum_pairs")),
          device_items_(room_for<Item>(CL_MEM_READ_ONLY)),
          device_sums_(room_for<Sum>(CL_MEM_WRITE_ONLY)) {}

    void count(size_t unit) {
        const Node &branch = trees_.own.nodes()[trees_.own.branches()[unit]];
        for (const Node &root : trees_.other.roots())
            if (!trees_.same() || root.first_leaf < branch.end_leaf)
                count(branch, root);
    }

    const Histograms &finish() {
        flush();
        return histograms_;
    }

private:
    static constexpr size_t batch = size_t{1} << 16; // items

    template <class T> [[nodiscard]] Owned<cl_mem> room_for(cl_mem_flags flags) const {
        return create("clCreateBuffer", clCreateBuffer, clReleaseMemObject,
                      shared_.program.context.get(), flags, batch * sizeof(T), nullptr);
    }

    void count(const Node &branch, const Node &root) {
        const double apart = squared_chord(branch.cap.centre, root.cap.centre);
        const double radii = branch.cap.radius + root.cap.radius;
        const bool overlap = trees_.same() && root.patch == branch.patch;
        const cl_uint first_edge = request_.angles ? 1 : 0;
        for (auto edge = static_cast<cl_uint>(request_.edges.size()); edge-- > first_edge;) {
            if (apart > request_.edges[edge].none_beyond(radii))
                break;
            if (!request_.angles && !overlap && apart < request_.edges[edge].all_below(radii)) {
                record(branch, root, edge, all_pairs(branch, root));
                continue;
            }
            if (items_.size() + (branch.end_leaf - branch.first_leaf) > batch)
                flush();
            for (uint32_t leaf = branch.first_leaf; leaf < branch.end_leaf; ++leaf)
                items_.push_back({index_of(trees_.own.node_of(leaf), trees_.own),
                                  index_of(root, trees_.other), edge});
        }
    }

    // Without angles, a sum is of all the pairs below the edge, and bins are the differences.
    void record(const Node &own, const Node &root, size_t edge, const Sum &sum) noexcept {
        histograms_.add(own.patch, root.patch, edge, sum);
        if (!request_.angles)
            histograms_.add(own.patch, root.patch, edge + 1, -sum);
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
        request_.throw_if_cancelled();
        const cl_uint flags = (trees_.same() ? 1 : 0) | (trees_.own.weighted() ? 2 : 0) |
                              (trees_.other.weighted() ? 4 : 0) | (request_.angles ? 8 : 0);
        set_arguments(device_items_.get(), static_cast<cl_uint>(items_.size()), flags,
                      shared_.edges.get(), shared_.own.nodes.get(), shared_.own.leaves.get(),
                      shared_.own.weights.get(), shared_.other.nodes.get(),
                      shared_.other.leaves.get(), shared_.other.weights.get(), device_sums_.get());
        check(clEnqueueWriteBuffer(queue_.get(), device_items_.get(), CL_TRUE, 0,
                                   items_.size() * sizeof(Item), items_.data(), 0, nullptr,
                                   nullptr),
              "clEnqueueWriteBuffer");
        const size_t group = shared_.program.group;
        const size_t all = (items_.size() * shared_.program.lanes + group - 1) / group * group;
        check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), 1, nullptr, &all, &group, 0,
                                     nullptr, nullptr),
              "clEnqueueNDRangeKernel");
        sums_.resize(items_.size());
        check(clEnqueueReadBuffer(queue_.get(), device_sums_.get(), CL_TRUE, 0,
                                  sums_.size() * sizeof(Sum), sums_.data(), 0, nullptr, nullptr),
              "clEnqueueReadBuffer");

        for (size_t i = 0; i < items_.size(); ++i)
            record(trees_.own.nodes()[items_[i].leaf_node], trees_.other.nodes()[items_[i].root],
                   items_[i].edge, sums_[i]);
        items_.clear();
    }

    const Shared &shared_;
    TreePair trees_;
    const Request &request_;
    Owned<cl_command_queue> queue_;
    Owned<cl_kernel> kernel_;
    Owned<cl_mem> device_items_, device_sums_;
    std::vector<Item> items_;
    std::vector<Sum> sums_;
    Histograms histograms_ = request_.empty_histograms();
};

class BuiltEngine final : public OpenClEngine {
public:
    explicit BuiltEngine(cl_device_id device) : program_(device) {}

    [[nodiscard]] std::unique_ptr<DeviceTree> upload(const Tree &tree) const override {
        return std::make_unique<TreeBuffers>(program_.context.get(), tree);
    }

    [[nodiscard]] Histograms count(const DeviceTree &lent_a, const DeviceTree &lent_b,
                                   const Request &request, const ThreadPool &pool) const override {
        const auto &a = dynamic_cast<const TreeBuffers &>(lent_a);
        const auto &b = dynamic_cast<const TreeBuffers &>(lent_b);
        const bool a_is_own = &pair_up(a.tree, b.tree).own == &a.tree;
        const Shared shared{program_, a_is_own ? a : b, a_is_own ? b : a,
                            buffer_of<Edge>(program_.context.get(), request.edges)};
        // While one thread adds up its batch, the device has another's.
        const ThreadPool feeders(std::min(pool.size(), 2U));
        return share_out(shared.own.tree.branches().size(), request, feeders,
                         [&] { return std::make_unique<Batcher>(shared, request); });
    }

private:
    Program program_;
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
        throw std::runtime_error("there is no such OpenCL device with double precision");
    return std::make_unique<BuiltEngine>(devices[device]);
}

} // namespace softhfi::pairs
