// Counts in three dimensions on an OpenCL device. The host only pairs runs of leaves with large
// subtrees. The result stays on the device until the end.

#include "util/tpacf/pairs/opencl_calls.hpp"
#include "util/tpacf/pairs/opencl_space_source.hpp"

#include <bit>

namespace softhfi::pairs {
namespace {

using BoxBuffers = TreeBuffers<BoxTree>;

// An item has fewer pairs than a cell of 32 bits can hold, even though a run may overshoot by a
// branch, and takes a GPU no more than milliseconds.
constexpr size_t run_points = 512;
constexpr size_t subtree_points = size_t{1} << 16;

struct Item {
    cl_uint first, leaves; // in the share
    cl_uint subtree;
    cl_uint images; // a bit for each of the 27
};

// The squared edges of one axis. A value's upper bits, moved down by `shift` and less `least`, are
// the number of its guide.
struct Axis {
    double low, high;
    cl_uint first_edge, first_guide, shift, least;
};

struct Count {
    Axis rows, columns;
    Vector box;
    double reach2;
    cl_uint mode, los, width, bins, copies, same, by_patch, weighted;
};

struct Cell {
    uint64_t pairs;
    double weight;
};
static_assert(sizeof(BoxTree::Leaf) == 768 && sizeof(BoxTree::Node) == 64 && sizeof(Count) == 128);

// The edges of both axes, and their guides. A guide has the first and last bins of a narrow range
// of values. The ranges are evenly spaced in the bits of a double, so they suit any edges.
struct Tables {
    Axis add(std::span<const double> lengths) {
        constexpr cl_uint most_guides = 4096;
        if (lengths.empty())
            return {};
        Axis axis{.first_edge = static_cast<cl_uint>(edges.size()),
                  .first_guide = static_cast<cl_uint>(guides.size())};
        for (const double length : lengths)
            edges.push_back(length * length);
        const auto own = std::span(edges).last(lengths.size());
        axis.low = own.front();
        axis.high = own.back();

        const auto key = [&](double value) {
            return static_cast<cl_uint>(std::bit_cast<uint64_t>(value) >> 32 >> axis.shift);
        };
        while (key(axis.high) - key(own[1]) >= most_guides)
            ++axis.shift;
        // The first guide is for all the values that are well within the first bin.
        axis.least = key(own[1]) - 1;
        const auto bin_at = [&](uint64_t bits) {
            const auto inner = own.subspan(1, own.size() - 2);
            return static_cast<cl_ushort>(
                std::ranges::upper_bound(inner, std::bit_cast<double>(bits)) - inner.begin());
        };
        for (uint64_t range = axis.least; range <= key(axis.high); ++range)
            guides.push_back(
                {bin_at(range << 32 << axis.shift), bin_at(((range + 1) << 32 << axis.shift) - 1)});
        return axis;
    }

    std::vector<double> edges;
    std::vector<std::array<cl_ushort, 2>> guides;
};

// One count on the device.
class DeviceCount {
public:
    DeviceCount(const Program &program, size_t group, const BoxBuffers &own,
                const BoxBuffers &other, const SpaceRequest &request)
        : program_(program), group_(group), own_(own), other_(other), request_(request),
          batch_pairs_((is_cpu(program.device) ? 0x1p27 : 0x1p29) *
                       property<cl_uint>(program.device, CL_DEVICE_MAX_COMPUTE_UNITS)) {
        const Binning &binning = request.binning;
        count_ = {.rows = tables_.add(binning.edges()),
                  .columns = tables_.add(binning.edges2()),
                  .box = binning.box().value_or(Vector{}),
                  .reach2 = binning.squared_reach(),
                  .mode = static_cast<cl_uint>(binning.mode()),
                  .los = static_cast<cl_uint>(binning.los()),
                  .width = static_cast<cl_uint>(binning.columns()),
                  .bins = static_cast<cl_uint>(binning.size()),
                  .copies = leaf_size,
                  .same = &own == &other,
                  .by_patch = request.patches > 0,
                  .weighted = own.tree.weighted() || other.tree.weighted()};
        // More local memory than this would leave a GPU too few groups at a time.
        while (count_.copies > 1 && local_bytes() > 16 << 10)
            count_.copies /= 2;
        // A driver may keep some of it for itself.
        if (local_bytes() + 256 > property<cl_ulong>(program.device, CL_DEVICE_LOCAL_MEM_SIZE))
            count_.copies = 0;
    }
    DeviceCount(const DeviceCount &) = delete;
    DeviceCount &operator=(const DeviceCount &) = delete;
    // An abandoned batch may still be reading the host's memory.
    ~DeviceCount() { clFinish(queue_.get()); }

    std::vector<Sum> run() {
        std::vector<const BoxTree::Node *> leaves;
        for (const BoxTree::Node *branch : request_.share_of(own_.tree))
            own_.tree.list_branches(*branch, leaf_size, leaves);
        std::vector<Sum> sums = request_.empty_result();
        if (leaves.empty())
            return sums;
        upload(leaves, sums.size());

        for (const Branches run : runs_of(leaves, run_points)) {
            first_ = static_cast<cl_uint>(run.data() - leaves.data());
            request_.on_progress(first_ / static_cast<double>(leaves.size()));
            const Bounds bounds = bounds_of(run);
            const auto shifts = images_near(bounds, other_.tree.bounds(), request_.binning);
            for (const BoxTree::Node &root : other_.tree.roots())
                list_items(run, bounds, root, shifts);
        }
        launch();

        check(clEnqueueReadBuffer(queue_.get(), result_.get(), CL_TRUE, 0,
                                  cells_.all().size_bytes(), cells_.data(), 0, nullptr, nullptr),
              "clEnqueueReadBuffer");
        for (size_t cell = 0; cell < cells_.size(); ++cell) {
            const auto [pairs, weight] = cells_[cell];
            sums[cell] = {pairs, count_.weighted != 0 ? weight : static_cast<double>(pairs)};
        }
        return sums;
    }

private:
    [[nodiscard]] size_t local_bytes() const noexcept {
        return size_t{count_.bins} * count_.copies * (count_.weighted != 0 ? 12 : 4);
    }

    template <class T> Owned<cl_mem> copy_of(std::span<T> data) const {
        return create("clCreateBuffer", clCreateBuffer, clReleaseMemObject, program_.context.get(),
                      CL_MEM_COPY_HOST_PTR, data.size_bytes(), data.data());
    }

    void upload(Branches leaves, size_t cells) {
        std::vector<cl_uint> share;
        for (const BoxTree::Node *leaf : leaves)
            share.push_back(static_cast<cl_uint>(leaf - own_.tree.nodes().data()));
        share_ = copy_of(std::span(share));
        edges_ = copy_of(std::span(tables_.edges));
        guides_ = copy_of(std::span(tables_.guides));
        cells_ = Array<Cell>(cells);
        result_ = copy_of(cells_.all());
    }

    void list_items(Branches run, const Bounds &bounds, const BoxTree::Node &other,
                    std::span<const Vector> shifts) {
        if (count_.same != 0 && other.first_leaf > run.back()->first_leaf)
            return;
        cl_uint images = 0;
        for (const Vector &shift : shifts) {
            const auto near = [&](const Bounds &own) {
                return request_.binning.within_reach(own.gap_to(other.bounds, shift));
            };
            const auto step = [&](size_t axis) {
                return shift[axis] < 0 ? 0U : shift[axis] == 0 ? 1U : 2U;
            };
            if (near(bounds) && std::ranges::any_of(run, near, &BoxTree::Node::bounds))
                images |= 1U << (9 * step(0) + 3 * step(1) + step(2));
        }
        if (images == 0)
            return;
        if (other.points > subtree_points) {
            for (const BoxTree::Node &child : other_.tree.children(other))
                list_items(run, bounds, child, shifts);
            return;
        }
        items_.push_back({first_, static_cast<cl_uint>(run.size()),
                          static_cast<cl_uint>(&other - other_.tree.nodes().data()), images});
        listed_pairs_ += static_cast<double>(run.size() * leaf_size * other.points);
        if (listed_pairs_ >= batch_pairs_ || items_.size() == size_t{1} << 16)
            launch();
    }

    // Queues a batch, and waits for the one before. The device is then never idle, and a count can
    // be abandoned within two batches.
    void launch() {
        if (items_.empty())
            return;
        const Owned<cl_mem> items = copy_of(std::span(items_));
        set_arguments(kernel_.get(), items.get(), count_, edges_.get(), guides_.get(), share_.get(),
                      own_.nodes.get(), own_.leaves.get(), own_.weights.get(), other_.nodes.get(),
                      other_.leaves.get(), other_.weights.get(), result_.get());
        constexpr cl_uint room = 12; // the argument after those
        check(clSetKernelArg(kernel_.get(), room, std::max<size_t>(local_bytes(), 8), nullptr),
              "clSetKernelArg");
        const size_t all = items_.size() * group_;
        cl_event queued = nullptr;
        check(clEnqueueNDRangeKernel(queue_.get(), kernel_.get(), 1, nullptr, &all, &group_, 0,
                                     nullptr, &queued),
              "clEnqueueNDRangeKernel");
        const Owned<cl_event> before = std::exchange(last_batch_, {queued, clReleaseEvent});
        check(clFlush(queue_.get()), "clFlush");
        if (cl_event event = before.get())
            check(clWaitForEvents(1, &event), "clWaitForEvents");
        items_.clear();
        listed_pairs_ = 0;
    }

    const Program &program_;
    size_t group_;
    const BoxBuffers &own_;
    const BoxBuffers &other_;
    const SpaceRequest &request_;
    double batch_pairs_; // about a second's work, if all of them are within reach
    Tables tables_;
    Count count_;
    Array<Cell> cells_;
    Owned<cl_command_queue> queue_ = program_.make_queue();
    Owned<cl_kernel> kernel_ = program_.make_kernel("count_pairs");
    Owned<cl_mem> share_{nullptr, clReleaseMemObject}, edges_{nullptr, clReleaseMemObject},
        guides_{nullptr, clReleaseMemObject}, result_{nullptr, clReleaseMemObject};
    Owned<cl_event> last_batch_{nullptr, clReleaseEvent};
    cl_uint first_ = 0; // the place in the share of the run that is being listed
    std::vector<Item> items_;
    double listed_pairs_ = 0;
};

class BuiltSpaceEngine final : public OpenClSpaceEngine {
public:
    explicit BuiltSpaceEngine(cl_device_id device)
        : group_(std::bit_floor(std::clamp<size_t>(
              property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), leaf_size, 256))),
          program_(device, opencl_space_source, "-DGROUP=" + std::to_string(group_)) {}

    [[nodiscard]] std::unique_ptr<DeviceTree> upload(const BoxTree &tree) const override {
        return std::make_unique<BoxBuffers>(program_.context.get(), tree);
    }

    [[nodiscard]] std::vector<Sum> count(const DeviceTree &lent_a, const DeviceTree &lent_b,
                                         const SpaceRequest &request,
                                         const ThreadPool & /*pool*/) const override {
        const auto &a = dynamic_cast<const BoxBuffers &>(lent_a);
        const auto &b = dynamic_cast<const BoxBuffers &>(lent_b);
        check_fit(a.tree.bounds(), b.tree.bounds(), request.binning);
        const bool a_is_own = &pair_up(a.tree, b.tree).first == &a.tree;
        return DeviceCount(program_, group_, a_is_own ? a : b, a_is_own ? b : a, request).run();
    }

private:
    size_t group_;
    Program program_;
};

} // namespace

std::unique_ptr<OpenClSpaceEngine> OpenClSpaceEngine::open(size_t device) {
    cl_device_id id = usable_device(device);
    const auto extensions = property<std::array<char, 16384>>(id, CL_DEVICE_EXTENSIONS);
    if (std::string_view(extensions.data()).find("cl_khr_int64_base_atomics") == std::string::npos)
        throw std::runtime_error("this OpenCL device lacks cl_khr_int64_base_atomics, which counts "
                                 "in three dimensions need");
    return std::make_unique<BuiltSpaceEngine>(id);
}

} // namespace softhfi::pairs
