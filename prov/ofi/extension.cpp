#include "prov/ofi/extension.hpp"

#include "prov/accel/accelerator.hpp"
#include "prov/accel/attached_accelerator.hpp"
#include "prov/base/pin.hpp"
#include "prov/cxl/host/mapped_memory.hpp"
#include "prov/cxl/link/boundary.hpp"
#include "prov/ofi/completion_queue.hpp"

#include <fcntl.h>
#include <rdma/fi_ext_softhfi.h>

namespace softhfi::ofi {
namespace {

using cxl::explained;
using cxl::read_sized;
using cxl::required;

class CoherentRegion final : public Object {
public:
    CoherentRegion(Domain &parent, std::unique_ptr<cxl::RegionView> opened)
        : domain(parent), view(std::move(opened)) {
        static constexpr PinHooks hooks{cxl::pin, cxl::unpin};
        handle.fid.base = view->bytes().data();
        handle.fid.length = view->bytes().size();
        // In an explicit region, the application acquires its own buffers.
        if (view->mode() == cxl::Region::Mode::faults)
            pin_hooks.store(&hooks, std::memory_order_release);
        else
            handle.fid.flags = SOFTHFI_REGION_EXPLICIT;
    }

    [[nodiscard]] cxl::Region &home() const {
        auto *region = dynamic_cast<cxl::Region *>(view.get());
        require(region != nullptr, FI_EOPNOTSUPP,
                "a region's ports belong to the process that opened it; this one has attached it");
        return *region;
    }
    [[nodiscard]] cxl::AttachedRegion &attached() const {
        auto *region = dynamic_cast<cxl::AttachedRegion *>(view.get());
        require(region != nullptr, FI_EOPNOTSUPP,
                "this process opened the region, so it has the accelerator from accel_open()");
        return *region;
    }

    Handle<softhfi_region> handle{*this, FI_CLASS_UNSPEC, nullptr};
    const Held<Domain> domain;
    const std::unique_ptr<cxl::RegionView> view;
};

class OpenMemory final : public Object {
    const Held<CoherentRegion> region_;
    cxl::MappedMemory memory_;

public:
    OpenMemory(CoherentRegion &region, unsigned port)
        : region_(region), memory_(region.home().port(port)) {
        handle.fid.base = memory_.bytes().data();
        handle.fid.length = memory_.bytes().size();
    }

    // The mapping has named the loss on standard error, and last_error() gives it too.
    void close() override {
        const int result = explained([&] { memory_.close(); });
        require(result == 0, -result, "");
    }

    Handle<softhfi_memory> handle{*this, FI_CLASS_UNSPEC, nullptr};
};

// Reports an accelerator's news in a completion queue. The room for it is reserved beforehand.
class JobReporter final : public accel::Completions {
public:
    explicit JobReporter(CompletionQueue &queue) : queue_(queue) {
        expect_one(); // for lines_lost()
    }
    JobReporter(const JobReporter &) = delete;
    JobReporter &operator=(const JobReporter &) = delete;
    ~JobReporter() { queue_->release_places(expected_); }

    void expect_one() {
        queue_->reserve_place();
        ++expected_;
    }
    void expect_one_fewer() noexcept {
        --expected_;
        queue_->release_places(1);
    }

private:
    void complete(void *context, int error, const char *why) noexcept override {
        --expected_;
        queue_->post(context, SOFTHFI_JOB, error, error != 0 ? why : "");
    }
    void lines_lost(const char *why) noexcept override {
        --expected_;
        queue_->post(nullptr, 0, FI_EIO, why);
    }

    const Held<CompletionQueue> queue_;
    std::atomic<size_t> expected_{0};
};

class OpenAccelerator final : public Object {
    const Held<CoherentRegion> region_;

public:
    // `open(completions)` starts or attaches it.
    OpenAccelerator(CoherentRegion &region, CompletionQueue &queue, const auto &open)
        : region_(region), reporter(queue), accelerator(open(reporter)) {
        handle.fid.port = static_cast<int>(accelerator->port());
        handle.fid.pid = accelerator->pid();
    }

    Handle<softhfi_accel> handle{*this, FI_CLASS_UNSPEC, nullptr};
    JobReporter reporter;
    const std::unique_ptr<accel::AcceleratorView> accelerator;
};

// The object behind an argument, which must be ours and this process's.
template <class T> T &usable(const auto *argument) {
    T *object = as<T>(&required(argument).fid);
    require(object != nullptr, FI_EINVAL, "an argument is not SoftHFI's, or is of the wrong kind");
    require(!object->inherited(), FI_EOPBADSTATE, "that object belongs to this process's parent");
    return *object;
}

// The object is the application's until fi_close().
template <class T, class... Arguments> auto *hand_over(Arguments &&...arguments) {
    return &(new T(std::forward<Arguments>(arguments)...))->handle.fid;
}

cxl::RegionView &region_of(const softhfi_region *region) {
    return *usable<CoherentRegion>(region).view;
}

cxl::Region &home_of(const softhfi_region *region) {
    return usable<CoherentRegion>(region).home();
}

int on_port(softhfi_region *region, int port, auto &&body) noexcept {
    return explained([&] { body(*home_of(region).port(static_cast<unsigned>(port))); });
}

template <class Item> std::span<Item> items_at(Item *first, size_t count) {
    require(first != nullptr || count == 0, FI_EINVAL, "an array that is needed is null");
    return {first, count};
}

// Fills as much of the caller's array as there is room for, and says how many there are.
template <class Item> void give_list(const auto &list, Item *into, size_t *count, auto &&convert) {
    const std::span room = items_at(into, std::min(required(count), list.size()));
    for (size_t index = 0; index < room.size(); ++index)
        room[index] = convert(list[index]);
    *count = list.size();
}

cxl::Access access_of(uint64_t flags) {
    require(flags != 0 && (flags & ~(FI_READ | FI_WRITE)) == 0, FI_EINVAL,
            "access is FI_READ, FI_WRITE or both");
    return (flags & FI_WRITE) != 0 ? cxl::Access::write : cxl::Access::read;
}

cxl::Space space_of(softhfi_space space) {
    require(static_cast<unsigned>(space) <= SOFTHFI_SPACE_DURABLE, FI_EINVAL,
            "there is no such space");
    return static_cast<cxl::Space>(space);
}

cxl::LinkSettings link_of(const softhfi_port_attr *given) {
    const softhfi_port_attr attr = read_sized(given);
    require((attr.flags & ~SOFTHFI_PORT_PCIE) == 0, FI_EINVAL, "a port has no such flag");
    cxl::LinkSettings link{
        .pcie = attr.flags != 0 ? 1U : 0U, .error_rate = attr.error_rate, .seed = attr.seed};
    if (attr.lanes != 0)
        link.lanes = attr.lanes;
    if (attr.rate_gts != 0)
        link.rate_gts = attr.rate_gts;
    if (attr.credits != 0)
        link.credits = static_cast<uint32_t>(std::min<uint64_t>(attr.credits, UINT32_MAX));
    if (attr.requests != 0)
        link.requests = static_cast<uint32_t>(std::min<uint64_t>(attr.requests, UINT32_MAX));
    cxl::Latencies &latencies = link.latencies;
    for (const auto &[asked_ns, into] : {std::pair(attr.port_ns, &latencies.port_ns),
                                         {attr.wire_ns, &latencies.wire_ns},
                                         {attr.memory_ns, &latencies.memory_ns},
                                         {attr.dma_ns, &latencies.dma_ns},
                                         {attr.descriptor_ns, &latencies.descriptor_ns}})
        if (asked_ns != 0)
            *into = asked_ns;
    return link;
}

void give_time(const cxl::Breakdown &time, softhfi_time *into) {
    using cxl::Cause;
    cxl::write_sized(into, {.total_ns = time.total_ns(),
                            .latency_ns = time[Cause::latency],
                            .transfer_ns = time[Cause::transfer],
                            .requests_ns = time[Cause::requests],
                            .credits_ns = time[Cause::credits],
                            .snoops_ns = time[Cause::snoops],
                            .evictions_ns = time[Cause::evictions],
                            .retries_ns = time[Cause::retries],
                            .dma_ns = time[Cause::dma],
                            .compute_ns = time[Cause::compute]});
}

const char *give_last_error() noexcept {
    return cxl::last_error().data();
}

int region_open(fid_domain *domain, const softhfi_region_attr *given,
                softhfi_region **region) noexcept {
    return explained([&] {
        const softhfi_region_attr attr = read_sized(&required(given));
        require((attr.flags & ~SOFTHFI_REGION_EXPLICIT) == 0, FI_EINVAL,
                "a region has no such flag");
        softhfi_region *&made = required(region);
        auto &parent = usable<Domain>(domain);
        const auto mode =
            attr.flags != 0 ? cxl::Region::Mode::explicit_acquire : cxl::Region::Mode::faults;
        made = hand_over<CoherentRegion>(parent, std::make_unique<cxl::Region>(attr.length, mode));
    });
}

int region_handle(softhfi_region *region, char *handle, size_t size) noexcept {
    static_assert(cxl::handle_length < SOFTHFI_HANDLE_BYTES);
    return explained([&] {
        require(size > cxl::handle_length, FI_ETOOSMALL, "a handle needs SOFTHFI_HANDLE_BYTES");
        const std::span room = items_at(handle, std::min<size_t>(size, SOFTHFI_HANDLE_BYTES));
        const std::string text = region_of(region).handle();
        std::ranges::fill(room, '\0'); // The caller may send all of it.
        cxl::copy_text(room, text);
    });
}

int region_attach(fid_domain *domain, const char *handle, softhfi_region **region) noexcept {
    return explained([&] {
        softhfi_region *&made = required(region);
        auto &parent = usable<Domain>(domain);
        const std::string_view text(handle, strnlen(&required(handle), SOFTHFI_HANDLE_BYTES));
        made = hand_over<CoherentRegion>(parent, std::make_unique<cxl::AttachedRegion>(text));
    });
}

int acquire(softhfi_region *region, const void *start, size_t length, uint64_t access) noexcept {
    return explained([&] { region_of(region).acquire(start, length, access_of(access)); });
}

int release(softhfi_region *region, const void *start, size_t length, uint64_t access) noexcept {
    return explained([&] { region_of(region).release(start, length, access_of(access)); });
}

int poisoned(softhfi_region *region, uint64_t *offsets, size_t *count) noexcept {
    return explained(
        [&] { give_list(region_of(region).poisoned(), offsets, count, std::identity()); });
}

int clear_poison(softhfi_region *region, const void *start, size_t length) noexcept {
    return explained([&] { region_of(region).clear_poison(start, length); });
}

int read_counters(softhfi_region *region, int port, softhfi_counter *counters,
                  size_t *count) noexcept {
    return explained([&] {
        const cxl::CounterSet totals = port == SOFTHFI_ALL_PORTS
                                           ? region_of(region).count()
                                           : region_of(region).count(static_cast<unsigned>(port));
        give_list(totals.counters(), counters, count, [](cxl::CounterSet::Counter counter) {
            return softhfi_counter{counter.name, counter.value};
        });
    });
}

int trace(softhfi_region *region, int fd, softhfi_trace_format format) noexcept {
    return explained([&] {
        require(static_cast<unsigned>(format) <= SOFTHFI_TRACE_JSON, FI_EINVAL,
                "there is no such format");
        home_of(region).trace(fd, static_cast<cxl::Trace::Format>(format));
    });
}

int port_open(softhfi_region *region, const softhfi_port_attr *attr, int *port, int *fd) noexcept {
    return explained([&] {
        require(port != nullptr && fd != nullptr, FI_EINVAL, "there is no place for the port");
        cxl::Region &shared = home_of(region);
        auto [ours, theirs] = cxl::socket_pair();
        const std::shared_ptr<cxl::Port> opened = shared.open_port(std::move(ours), link_of(attr));
        // A plain copy, since our own descriptors do not survive fork().
        const int copy = fcntl(theirs.get(), F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            shared.close_port(*opened);
            throw Error(FI_EMFILE, "there is no descriptor left for the device");
        }
        *port = static_cast<int>(opened->index());
        *fd = copy;
    });
}

int port_close(softhfi_region *region, int port) noexcept {
    return on_port(region, port, [&](cxl::Port &open) { home_of(region).close_port(open); });
}

int port_arbiter(softhfi_region *region, int port, const softhfi_arbiter_attr *given) noexcept {
    return on_port(region, port, [&](cxl::Port &open) {
        const softhfi_arbiter_attr attr = read_sized(given);
        require(std::max(attr.io_weight, attr.cachemem_weight) <= UINT8_MAX, FI_EINVAL,
                "a weight is from 1 to 255");
        require(std::max(attr.io_power, attr.cachemem_power) <= SOFTHFI_POWER_L2, FI_EINVAL,
                "there is no such power state");
        const auto weight = [](uint32_t asked) {
            return static_cast<uint8_t>(std::max(asked, 1U));
        };
        open.arbitrate({{weight(attr.io_weight), weight(attr.cachemem_weight)},
                        {static_cast<cxl::Power>(attr.io_power),
                         static_cast<cxl::Power>(attr.cachemem_power)}});
    });
}

int port_read(softhfi_region *region, int port, softhfi_space space, uint64_t offset, void *into,
              size_t length) noexcept {
    return on_port(region, port, [&](cxl::Port &open) {
        open.read(space_of(space), offset, items_at(static_cast<std::byte *>(into), length));
    });
}

int port_write(softhfi_region *region, int port, softhfi_space space, uint64_t offset,
               const void *from, size_t length) noexcept {
    return on_port(region, port, [&](cxl::Port &open) {
        open.write(space_of(space), offset, items_at(static_cast<const std::byte *>(from), length));
    });
}

int port_map(softhfi_region *region, int port, softhfi_memory **memory) noexcept {
    return explained([&] {
        softhfi_memory *&made = required(memory);
        made = hand_over<OpenMemory>(usable<CoherentRegion>(region), static_cast<unsigned>(port));
    });
}

int port_ring(softhfi_region *region, int port, uint64_t value) noexcept {
    return on_port(region, port, [&](cxl::Port &open) { open.ring(value); });
}

int port_wait(softhfi_region *region, int port, uint64_t *value, int timeout_ms) noexcept {
    return on_port(region, port, [&](cxl::Port &open) {
        uint64_t &rung = required(value);
        rung = open.wait_for_doorbell(cxl::timeout_of(timeout_ms));
    });
}

int accel_list(softhfi_accel_info *accelerators, size_t *count) noexcept {
    return explained([&] {
        give_list(accel::list_accelerators(accel::accelerator_program()), accelerators, count,
                  [](const accel::Description &found) {
                      softhfi_accel_info info{};
                      cxl::copy_text(info.name, found.name);
                      cxl::copy_text(info.description, found.text);
                      cxl::copy_text(info.kernels, found.kernels);
                      return info;
                  });
    });
}

int accel_open(softhfi_region *region, const softhfi_accel_attr *given, fid_cq *cq,
               softhfi_accel **accel) noexcept {
    return explained([&] {
        const softhfi_accel_attr attr = read_sized(given);
        const accel::Options options{attr.program != nullptr ? attr.program
                                                             : accel::accelerator_program(),
                                     attr.name != nullptr ? attr.name : "", attr.threads,
                                     attr.cache_bytes, link_of(attr.port)};
        softhfi_accel *&made = required(accel);
        auto &shared = usable<CoherentRegion>(region);
        made = hand_over<OpenAccelerator>(shared, usable<CompletionQueue>(cq), [&](auto &reporter) {
            return std::make_unique<accel::Accelerator>(shared.home(), options, reporter);
        });
    });
}

int accel_attach(softhfi_region *region, int port, fid_cq *cq, softhfi_accel **accel) noexcept {
    return explained([&] {
        softhfi_accel *&made = required(accel);
        auto &shared = usable<CoherentRegion>(region);
        made = hand_over<OpenAccelerator>(shared, usable<CompletionQueue>(cq), [&](auto &reporter) {
            return std::make_unique<accel::AttachedAccelerator>(
                shared.attached(), static_cast<unsigned>(port), reporter);
        });
    });
}

int submit_job(softhfi_accel *accel, const softhfi_job *given) noexcept {
    return explained([&] {
        const softhfi_job job = read_sized(&required(given));
        auto &open = usable<OpenAccelerator>(accel);
        open.reporter.expect_one();
        try {
            open.accelerator->submit(&required(job.kernel), items_at(job.buffers, job.buffer_count),
                                     items_at(job.parameters, job.parameter_count), job.context);
        } catch (...) {
            open.reporter.expect_one_fewer();
            throw;
        }
    });
}

int cancel_job(softhfi_accel *accel, void *context) noexcept {
    return explained([&] { usable<OpenAccelerator>(accel).accelerator->cancel(context); });
}

int job_time(softhfi_accel *accel, void *context, softhfi_time *time) noexcept {
    return explained(
        [&] { give_time(usable<OpenAccelerator>(accel).accelerator->job_time(context), time); });
}

int port_time(softhfi_region *region, int port, softhfi_time *time) noexcept {
    return explained(
        [&] { give_time(region_of(region).port_time(static_cast<unsigned>(port)), time); });
}

constinit fi_softhfi_cxl_ops cxl_ops{.size = sizeof(fi_softhfi_cxl_ops),
                                     .last_error = give_last_error,
                                     .region_open = region_open,
                                     .acquire = acquire,
                                     .release = release,
                                     .poisoned = poisoned,
                                     .clear_poison = clear_poison,
                                     .counters = read_counters,
                                     .trace = trace,
                                     .port_open = port_open,
                                     .port_close = port_close,
                                     .port_arbiter = port_arbiter,
                                     .port_read = port_read,
                                     .port_write = port_write,
                                     .port_ring = port_ring,
                                     .port_wait = port_wait,
                                     .accel_list = accel_list,
                                     .accel_open = accel_open,
                                     .submit = submit_job,
                                     .cancel = cancel_job,
                                     .job_time = job_time,
                                     .port_time = port_time,
                                     .region_handle = region_handle,
                                     .region_attach = region_attach,
                                     .accel_attach = accel_attach,
                                     .port_map = port_map};

} // namespace

void *extension_named(const char *name) noexcept {
    return name != nullptr && std::string_view(name) == FI_SOFTHFI_CXL_OPS ? &cxl_ops : nullptr;
}

} // namespace softhfi::ofi
