#include "util/tpacf/pairs/opencl_engine.hpp"

#include "util/tpacf/pairs/opencl_calls.hpp"
#include "util/tpacf/pairs/opencl_source.hpp"

#include <sstream>

namespace softhfi::pairs {
namespace {

struct Item {
    cl_uint leaf_node, root, edge;
};
static_assert(leaf_size == 32 && sizeof(Leaf) == 768 && sizeof(Node) == 64 && sizeof(Edge) == 24 &&
              sizeof(Sum) == 24);

cl_uint index_of(const Node &node, const Tree &tree) noexcept {
    return static_cast<cl_uint>(&node - tree.nodes().data());
}

// How the kernel's work items are grouped on one device.
struct Shape {
    explicit Shape(cl_device_id id)
        : lanes(is_cpu(id) ? 2 : leaf_size),
          group(is_cpu(id) || property<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < 4 * lanes
                    ? lanes
                    : 4 * lanes) {}

    [[nodiscard]] std::string options() const {
        std::ostringstream text;
        text << "-DLANES=" << lanes << " -DGROUP=" << group << " -DSLACK=" << std::hexfloat
             << slack;
        return text.str();
    }

    size_t lanes; // work items to a leaf: few on a CPU, where each repeats the walk
    size_t group; // work items to a group: a GPU is not kept full by groups of one leaf
};

// What all of a job's threads use on the device.
struct Shared {
    const Program &program;
    Shape shape;
    const TreeBuffers<Tree> &own;
    const TreeBuffers<Tree> &other;
    Owned<cl_mem> edges;
};

// Lists what the device has to do for each branch, and sends that in batches. Each thread has its
// own.
class Batcher {
public:
    Batcher(const Shared &shared, const Request &request)
        : shared_(shared), trees_{shared.own.tree, shared.other.tree}, request_(request),
          queue_(shared.program.make_queue()), kernel_(shared.program.make_kernel("sum_pairs")),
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

    void flush() {
        if (items_.empty())
            return;
        request_.throw_if_cancelled();
        const cl_uint flags = (trees_.same() ? 1 : 0) | (trees_.own.weighted() ? 2 : 0) |
                              (trees_.other.weighted() ? 4 : 0) | (request_.angles ? 8 : 0);
        set_arguments(kernel_.get(), device_items_.get(), static_cast<cl_uint>(items_.size()),
                      flags, shared_.edges.get(), shared_.own.nodes.get(), shared_.own.leaves.get(),
                      shared_.own.weights.get(), shared_.other.nodes.get(),
                      shared_.other.leaves.get(), shared_.other.weights.get(), device_sums_.get());
        check(clEnqueueWriteBuffer(queue_.get(), device_items_.get(), CL_TRUE, 0,
                                   items_.size() * sizeof(Item), items_.data(), 0, nullptr,
                                   nullptr),
              "clEnqueueWriteBuffer");
        const size_t group = shared_.shape.group;
        const size_t all = (items_.size() * shared_.shape.lanes + group - 1) / group * group;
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
    explicit BuiltEngine(cl_device_id device)
        : shape_(device), program_(device, opencl_source, shape_.options()) {}

    [[nodiscard]] std::unique_ptr<DeviceTree> upload(const Tree &tree) const override {
        return std::make_unique<TreeBuffers<Tree>>(program_.context.get(), tree);
    }

    [[nodiscard]] Histograms count(const DeviceTree &lent_a, const DeviceTree &lent_b,
                                   const Request &request, const ThreadPool &pool) const override {
        const auto &a = dynamic_cast<const TreeBuffers<Tree> &>(lent_a);
        const auto &b = dynamic_cast<const TreeBuffers<Tree> &>(lent_b);
        const bool a_is_own = &pair_up(a.tree, b.tree).own == &a.tree;
        const Shared shared{program_, shape_, a_is_own ? a : b, a_is_own ? b : a,
                            buffer_of<Edge>(program_.context.get(), request.edges)};
        // While one thread adds up its batch, the device has another's.
        const ThreadPool feeders(std::min(pool.size(), 2U));
        return share_out(shared.own.tree.branches().size(), request, feeders,
                         [&] { return std::make_unique<Batcher>(shared, request); });
    }

private:
    Shape shape_;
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
    return std::make_unique<BuiltEngine>(usable_device(device));
}

} // namespace softhfi::pairs
