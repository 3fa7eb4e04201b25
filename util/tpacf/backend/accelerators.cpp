#include "util/tpacf/backend/accelerators.hpp"

#include "util/tpacf/backend/libfabric.hpp"
#include "util/tpacf/failure.hpp"

#include <cstring>
#include <sched.h>
#include <sys/mman.h>

namespace softhfi::tpacf {
namespace {

constexpr unsigned most_restarts = 2;

SetBuffers sized(const SetBuffers &room, SetSize size) noexcept {
    return {room.points.first(size.points * sizeof(Point)),
            room.weights.first(size.weights ? size.points * sizeof(double) : 0),
            room.patches.first(size.patches ? size.points * sizeof(uint16_t) : 0)};
}

iovec as_iovec(std::span<std::byte> bytes) noexcept {
    return {bytes.data(), bytes.size()};
}

// The kernel's three buffers that describe the bins.
struct BinNumbers {
    explicit BinNumbers(const Plan &plan) noexcept : edges(plan.edges) {
        if (!plan.binning)
            return;
        edges = plan.binning->edges();
        edges2 = plan.binning->edges2();
        if (const auto &sides = plan.binning->box())
            box = *sides;
    }

    std::span<const double> edges, edges2, box;
};

} // namespace

// Most of the time goes to getting fresh pages, so a second thread takes half of the points.
void SetBuffers::fill(const Catalogue &catalogue) const {
    const auto copy = [](std::span<std::byte> to, const void *from) {
        if (to.empty())
            return;
        madvise(to.data(), to.size(), MADV_POPULATE_WRITE); // saves a fault for each page
        std::memcpy(to.data(), from, to.size());
    };
    constexpr size_t whole_pages = size_t{1} << 16; // points
    const size_t half = catalogue.points.size() / 2 / whole_pages * whole_pages;
    std::jthread helper;
    if (half > 0)
        helper = std::jthread(copy, points.first(half * sizeof(Point)), catalogue.points.data());
    copy(points.subspan(half * sizeof(Point)), catalogue.points.data() + half);
    copy(weights, catalogue.weights.data());
    copy(patches, catalogue.patches.data());
}

unsigned usable_cpus() {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return std::max(1U, std::thread::hardware_concurrency());
    return static_cast<unsigned>(CPU_COUNT(&cpus));
}

Accelerators::Accelerators(CxlDomain domain, const std::vector<AcceleratorChoice> &choices,
                           unsigned threads, const Plan &plan)
    : domain_(std::move(domain)), plan_(plan), devices_(choices.size()) {
    lay_out();
    const BinNumbers numbers(plan);
    access({edges_.data(), box_.data() + box_.size()}, FI_WRITE, [&] {
        std::ranges::copy(std::as_bytes(numbers.edges), edges_.begin());
        std::ranges::copy(std::as_bytes(numbers.edges2), edges2_.begin());
        std::ranges::copy(std::as_bytes(numbers.box), box_.begin());
    });

    // An accelerator takes some milliseconds to start, in which we can get the first pages.
    const std::jthread populating([room = places_[data].room.points](const std::stop_token &stop) {
        constexpr size_t step = size_t{1} << 20;
        for (size_t done = 0; done < room.size() && !stop.stop_requested(); done += step)
            madvise(&room[done], std::min(step, room.size() - done), MADV_POPULATE_WRITE);
    });
    const auto count = static_cast<unsigned>(choices.size());
    unsigned next_cpu = 0;
    for (unsigned i = 0; i < count; ++i) {
        Device &device = devices_[i];
        device.choice = choices[i];
        if (device.choice.threads == 0)
            device.choice.threads = std::max(1U, (threads + count - 1 - i) / count);
        device.first_cpu = std::exchange(next_cpu, next_cpu + device.choice.threads);
        open(device);
        workers_.push_back({fmt::format("{} ({})", i + 1, device.choice.engine),
                            device.choice.threads, device.choice.engine == "reference"});
    }
    // With CPUs to spare, other programs may be using the ones that we would choose.
    pinned_ = next_cpu == usable_cpus();
}

// The first pass finds the region's size, and the second assigns its parts.
void Accelerators::lay_out() {
    const BinNumbers numbers(plan_);
    for (const bool measuring : {true, false}) {
        size_t length = 0;
        const auto allocate = [&](size_t size) {
            constexpr size_t page = 4096;
            const size_t offset = std::exchange(length, length + (size + page - 1) / page * page);
            return measuring ? std::span<std::byte>()
                             : std::span(static_cast<std::byte *>(region_->base) + offset, size);
        };
        edges_ = allocate(numbers.edges.size_bytes());
        edges2_ = allocate(numbers.edges2.size_bytes());
        box_ = allocate(numbers.box.size_bytes());
        for (Device &device : devices_)
            device.result = allocate(plan_.cells() * sizeof(softhfi_pairs_bin));
        for (const Role role : roles) {
            const SetSize size = plan_.largest[role];
            places_[role].room = {allocate(size.points * sizeof(Point)),
                                  allocate(size.weights ? size.points * sizeof(double) : 0),
                                  allocate(size.patches ? size.points * sizeof(uint16_t) : 0)};
        }
        if (measuring) {
            const softhfi_region_attr attributes{sizeof attributes, length,
                                                 SOFTHFI_REGION_EXPLICIT};
            softhfi_region *region = nullptr;
            domain_.check(domain_.cxl().region_open(domain_.domain(), &attributes, &region),
                          "open a CXL region");
            region_.reset(region);
        }
    }
}

void Accelerators::open(Device &device) {
    const softhfi_accel_attr attributes{.size = sizeof attributes,
                                        .name = device.choice.engine.c_str(),
                                        .threads = device.choice.threads};
    softhfi_accel *handle = nullptr;
    domain_.check(domain_.cxl().accel_open(region_.get(), &attributes, domain_.queue(), &handle),
                  fmt::format("start the {} accelerator", device.choice.engine).c_str());
    device.handle.reset(handle);
}

void Accelerators::access(std::span<std::byte> bytes, uint64_t kind,
                          const std::function<void()> &step) const {
    const fi_softhfi_cxl_ops &cxl = domain_.cxl();
    domain_.check(cxl.acquire(region_.get(), bytes.data(), bytes.size(), kind), "acquire memory");
    step();
    domain_.check(cxl.release(region_.get(), bytes.data(), bytes.size(), kind), "release memory");
}

void Accelerators::load(Role role, SetSize size,
                        const std::function<void(const SetBuffers &)> &fill) {
    Place &place = places_[role];
    place.used = sized(place.room, size);
    place.key = ++loads_ * SOFTHFI_PAIRS_PLACES + role;
    const std::span<std::byte> last = place.room.patches;
    access({place.room.points.data(), last.data() + last.size()}, FI_WRITE,
           [&] { fill(place.used); });
}

void Accelerators::start(size_t worker, const Piece &piece) {
    Device &device = devices_[worker];
    const bool cross = piece.a != piece.b;
    const SetBuffers a = places_[piece.a].used;
    const SetBuffers b = cross ? places_[piece.b].used : SetBuffers{};
    const std::array<iovec, SOFTHFI_PAIRS3D_BUFFERS> buffers{
        as_iovec(edges_),    as_iovec(device.result), as_iovec(a.points),  as_iovec(a.weights),
        as_iovec(a.patches), as_iovec(b.points),      as_iovec(b.weights), as_iovec(b.patches),
        as_iovec(edges2_),   as_iovec(box_)};

    std::array<uint64_t, SOFTHFI_PAIRS3D_PARAMETERS> parameters{};
    parameters[SOFTHFI_PAIRS_FLAGS] = (cross ? SOFTHFI_PAIRS_CROSS : 0) |
                                      (piece.angles ? SOFTHFI_PAIRS_ANGLES : 0) |
                                      (pinned_ ? SOFTHFI_PAIRS_PIN : 0);
    parameters[SOFTHFI_PAIRS_REGION_COUNT] = plan_.patches;
    parameters[SOFTHFI_PAIRS_FIRST_SLICE] = piece.first_slice;
    parameters[SOFTHFI_PAIRS_SLICE_COUNT] = piece.slices;
    parameters[SOFTHFI_PAIRS_KEY_A] = places_[piece.a].key;
    parameters[SOFTHFI_PAIRS_KEY_B] = cross ? places_[piece.b].key : 0;
    parameters[SOFTHFI_PAIRS_FIRST_CPU] = device.first_cpu;

    softhfi_job job{
        sizeof job,        SOFTHFI_PAIRS_KERNEL,     buffers.data(), SOFTHFI_PAIRS_BUFFERS,
        parameters.data(), SOFTHFI_PAIRS_PARAMETERS, &device};
    if (const auto &binning = plan_.binning) {
        parameters[SOFTHFI_PAIRS3D_MODE] = static_cast<uint64_t>(binning->mode());
        parameters[SOFTHFI_PAIRS3D_LINE_OF_SIGHT] = static_cast<uint64_t>(binning->los());
        job = {sizeof job,        SOFTHFI_PAIRS3D_KERNEL, buffers.data(), buffers.size(),
               parameters.data(), parameters.size(),      &device};
    }
    const int result = domain_.cxl().submit(device.handle.get(), &job);
    if (result == -FI_ENOTCONN)
        found_dead_.push_back(&device);
    else
        domain_.check(result, "submit a job");
}

std::optional<Outcome> Accelerators::poll() {
    if (!found_dead_.empty()) {
        Device &device = *found_dead_.back();
        found_dead_.pop_back();
        return replace(device);
    }
    fi_cq_entry entry{};
    const ssize_t found = fi_cq_read(domain_.queue(), &entry, 1);
    if (found == -FI_EAGAIN)
        return {};
    if (found != 1) {
        std::array<char, 1024> text{};
        fi_cq_err_entry error{.err_data = text.data(), .err_data_size = text.size() - 1};
        if (fi_cq_readerr(domain_.queue(), &error, 0) != 1)
            fail("fi_cq_read: {}", libfabric().strerror(static_cast<int>(-found)));
        Device &device = *static_cast<Device *>(error.op_context);
        if (error.err != FI_ECONNRESET)
            fail("the {} accelerator failed: {}", device.choice.engine,
                 text[0] != '\0' ? text.data() : libfabric().strerror(error.err));
        return replace(device);
    }
    Device &device = *static_cast<Device *>(entry.op_context);
    softhfi_time time{.size = sizeof time};
    domain_.check(domain_.cxl().job_time(device.handle.get(), &device, &time), "time a job");
    ++traffic_.jobs;
    traffic_.modelled_ns += time.total_ns;
    Outcome outcome{.worker = static_cast<size_t>(&device - devices_.data()),
                    .counts = Counts(device.result.size() / sizeof(softhfi_pairs_bin))};
    access(device.result, FI_READ,
           [&] { std::memcpy(outcome.counts.data(), device.result.data(), device.result.size()); });
    return outcome;
}

// A device writes only its result, so that is all that its death can have poisoned.
Outcome Accelerators::replace(Device &device) {
    const auto worker = static_cast<size_t>(&device - devices_.data());
    device.handle.reset();
    domain_.check(
        domain_.cxl().clear_poison(region_.get(), device.result.data(), device.result.size()),
        "clear poisoned memory");
    if (++device.deaths > most_restarts)
        return {worker, Outcome::Status::retired};
    try {
        open(device);
    } catch (const Failure &failure) {
        warn("{}", failure.what());
        return {worker, Outcome::Status::retired};
    }
    return {worker, Outcome::Status::lost};
}

LinkTraffic Accelerators::traffic() const {
    std::vector<softhfi_counter> counters(256);
    size_t count = counters.size();
    domain_.check(domain_.cxl().counters(region_.get(), SOFTHFI_ALL_PORTS, counters.data(), &count),
                  "read the link's counters");
    counters.resize(std::min(count, counters.size()));
    const auto lines =
        std::ranges::find(counters, std::string_view("h2d_data"), &softhfi_counter::name);
    LinkTraffic traffic = traffic_;
    traffic.bytes_sent = lines == counters.end() ? 0 : 64 * lines->value;
    return traffic;
}

} // namespace softhfi::tpacf
