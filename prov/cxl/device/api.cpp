// The C interface of libsofthfi-device.
#include "prov/cxl/device/device.hpp"
#include "prov/cxl/link/boundary.hpp"

#include <bit>
#include <fcntl.h>
#include <softhfi/device.h>

using namespace softhfi;
using namespace softhfi::cxl;

struct softhfi_device { // NOLINT(readability-identifier-naming): the C interface names it
    softhfi_device(const Descriptor &socket, const DeviceShape &shape) : device(socket, shape) {}

    Device device;
    std::array<softhfi_device_job, JobRecord::queue_depth> jobs{};
    std::array<std::atomic<bool>, JobRecord::queue_depth> running{};
};

namespace {

static_assert(offsetof(JobRecord, parameters) == offsetof(softhfi_device_job, parameters) &&
              sizeof(softhfi_device_job) <= offsetof(JobRecord, why));

constexpr size_t max_descriptors = size_t{1} << 20;
constexpr double max_compute_ns = 1e15;

Device &in_region(softhfi_device *handle, uint64_t offset, uint64_t length) {
    Device &device = required(handle).device;
    if (!within(offset, length, device.region_bytes()))
        throw Error(EFAULT, "that range is not within the region");
    return device;
}

Operation::Kind kind_for(bool store, softhfi_target target) {
    using Kind = Operation::Kind;
    if (target == SOFTHFI_TARGET_CACHED)
        return store ? Kind::store : Kind::load;
    if (target == SOFTHFI_TARGET_STREAMED)
        return store ? Kind::streamed_store : Kind::streamed_load;
    throw Error(EINVAL, "there is no such target");
}

constexpr Request memory_request(bool store) noexcept {
    return store ? Request::wo_wr_inv : Request::rd_curr;
}

RangeOperation range_in_region(softhfi_device *handle, bool store, softhfi_target target,
                               uint64_t offset, std::byte *bytes, size_t length) {
    const Operation::Kind kind = kind_for(store, target);
    in_region(handle, offset, length);
    return {{{}, kind, {}, &required(bytes)}, offset, length};
}

void move_bytes(softhfi_device *handle, bool store, softhfi_target target, uint64_t offset,
                std::byte *bytes, size_t length) {
    Device &device = required(handle).device;
    if (length == 0)
        return;
    required(bytes);
    if (target == SOFTHFI_TARGET_MEMORY) {
        device.access_memory(memory_request(store), offset, bytes, length);
    } else if (target == SOFTHFI_TARGET_REGISTERS) {
        device.access_registers(store, offset, bytes, length);
    } else {
        device.access(range_in_region(handle, store, target, offset, bytes, length));
    }
}

void start_moving(softhfi_device *handle, bool store, softhfi_target target, uint64_t offset,
                  std::byte *bytes, size_t length, uint64_t *ticket) {
    Device &device = required(handle).device;
    uint64_t &given = required(ticket);
    if (target == SOFTHFI_TARGET_REGISTERS)
        throw Error(EINVAL, "an access to the registers takes no time, and cannot be started");
    if (length == 0) {
        given = device.start({});
    } else if (target == SOFTHFI_TARGET_MEMORY) {
        given = device.start_memory(memory_request(store), offset, &required(bytes), length);
    } else {
        const RangeOperation range = range_in_region(handle, store, target, offset, bytes, length);
        given = device.start({&range, 1});
    }
}

bool fits_request(Request request, uint64_t offset, size_t length) noexcept {
    if (!within(offset % line_bytes, length, line_bytes))
        return false;
    switch (request) {
    case Request::itom_wr:
    case Request::mem_wr:
    case Request::wo_wr_inv_f:
        return length == line_bytes;
    case Request::wo_wr_inv:
        return length < line_bytes;
    case Request::rd_own_no_data:
        return length == 0 || length == line_bytes;
    default:
        return returns_data(request) || request == Request::wr_inv || length == 0;
    }
}

uint64_t record_of(const Device &device, size_t job_id) noexcept {
    return device.job_queue() + job_id * sizeof(JobRecord);
}

// What is wrong with a job, or null.
const char *fault_in(const softhfi_device_job &job, uint64_t region_bytes) noexcept {
    if (job.kernel[sizeof job.kernel - 1] != '\0')
        return "a kernel's name has at most 31 characters";
    if (job.buffer_count > JobRecord::max_items || job.parameter_count > JobRecord::max_items)
        return "a job has at most 16 buffers and 16 parameters";
    for (const auto &buffer : std::span(job.buffers, job.buffer_count))
        if (!within(buffer.offset, buffer.length, region_bytes))
            return "a buffer of the job is not within the region";
    return nullptr;
}

void end_job(Device &device, size_t job_id, int error, const char *why) {
    if (error != 0 && why != nullptr) {
        decltype(JobRecord::why) text{};
        copy_text(text, why);
        try {
            device.access({{{}, Operation::Kind::streamed_store, {}, text.data()},
                           record_of(device, job_id) + offsetof(JobRecord, why),
                           text.size()});
        } catch (const Error &) { // the job ends all the same, without its text
        }
    }
    device.end_job(job_id, error);
}

// False if the job is already over, because it is cancelled or faulty.
bool fetch_job(Device &device, size_t job_id, softhfi_device_job &job) {
    try {
        if (device.cancelled(job_id))
            throw Error(ECANCELED, "the job was cancelled");
        device.access({{{}, Operation::Kind::streamed_load, {}, &job},
                       record_of(device, job_id),
                       sizeof job});
        if (const char *fault = fault_in(job, device.region_bytes()))
            throw Error(EINVAL, fault);
        return true;
    } catch (const Error &error) {
        end_job(device, job_id, error.code(), error.what());
        return false;
    }
}

} // namespace

int softhfi_device_open(int fd, const softhfi_device_attr *attr, softhfi_device **device) {
    return explained([&] {
        if (fd < 0) {
            const char *named = std::getenv(device_fd_variable);
            if (named == nullptr || named != std::to_string(inherited_device_fd))
                throw Error(EBADF, "this program is a device, and no host has started it");
            static constinit std::atomic<bool> taken{false};
            if (taken.exchange(true))
                throw Error(EBADF, "this program's port has been opened before");
            fd = inherited_device_fd;
        }
        checked(fcntl(fd, F_GETFD), "the port's descriptor");
        const Descriptor socket(fd);
        const softhfi_device_attr asked = read_sized(attr);
        DeviceShape shape{{}, asked.memory_bytes, asked.memory_file};
        if (asked.cache_bytes != 0)
            shape.cache.bytes = asked.cache_bytes;
        if (asked.cache_ways != 0)
            shape.cache.ways = asked.cache_ways;
        softhfi_device *&made = required(device);
        made = new softhfi_device(socket, shape);
    });
}

int softhfi_device_close(softhfi_device *device) {
    const std::unique_ptr<softhfi_device> owned(device);
    return explained([&] { required(device).device.close(); });
}

const char *softhfi_device_last_error() {
    return last_error().data();
}

uint64_t softhfi_device_region_length(const softhfi_device *device) {
    return device->device.region_bytes();
}

int softhfi_device_load(softhfi_device *device, softhfi_target target, uint64_t offset, void *into,
                        size_t length) {
    return explained(
        [&] { move_bytes(device, false, target, offset, static_cast<std::byte *>(into), length); });
}

int softhfi_device_store(softhfi_device *device, softhfi_target target, uint64_t offset,
                         const void *from, size_t length) {
    auto *bytes = static_cast<std::byte *>(const_cast<void *>(from)); // only read
    return explained([&] { move_bytes(device, true, target, offset, bytes, length); });
}

int softhfi_device_start_load(softhfi_device *device, softhfi_target target, uint64_t offset,
                              void *into, size_t length, uint64_t *ticket) {
    auto *bytes = static_cast<std::byte *>(into);
    return explained([&] { start_moving(device, false, target, offset, bytes, length, ticket); });
}

int softhfi_device_start_store(softhfi_device *device, softhfi_target target, uint64_t offset,
                               const void *from, size_t length, uint64_t *ticket) {
    auto *bytes = static_cast<std::byte *>(const_cast<void *>(from)); // only read
    return explained([&] { start_moving(device, true, target, offset, bytes, length, ticket); });
}

int softhfi_device_start_dma(softhfi_device *device, const softhfi_descriptor *chain, size_t count,
                             uint64_t *ticket) {
    return explained([&] {
        uint64_t &given = required(ticket);
        if (!required(device).device.pcie())
            throw Error(EOPNOTSUPP, "DMA needs a Flex Bus port that is set to PCIe");
        if (count == 0 || count > max_descriptors)
            throw Error(EINVAL, "a chain has 1 to 1048576 descriptors");
        std::vector<RangeOperation> ranges;
        for (const softhfi_descriptor &descriptor : std::span(&required(chain), count)) {
            if (descriptor.direction > SOFTHFI_DMA_TO_HOST)
                throw Error(EINVAL, "a descriptor has no such direction");
            if (descriptor.length != 0)
                ranges.push_back(range_in_region(
                    device, descriptor.direction == SOFTHFI_DMA_TO_HOST, SOFTHFI_TARGET_STREAMED,
                    descriptor.offset, static_cast<std::byte *>(descriptor.buffer),
                    descriptor.length));
        }
        given = device->device.start(ranges);
    });
}

int softhfi_device_poll(softhfi_device *device, uint64_t ticket) {
    bool done = false;
    const int result = explained([&] { done = required(device).device.collect(ticket, false); });
    return result != 0 ? result : static_cast<int>(done);
}

int softhfi_device_await(softhfi_device *device, uint64_t ticket) {
    return explained([&] { required(device).device.collect(ticket, true); });
}

int softhfi_device_compute(softhfi_device *device, double ns) {
    return explained([&] {
        const bool sound = ns >= 0 && ns <= max_compute_ns; // so not NaN
        if (!sound)
            throw Error(EINVAL, "compute time is from 0 to 1e15 ns");
        required(device).device.compute(ns);
    });
}

int softhfi_device_clock(softhfi_device *device, double *ns) {
    return explained([&] { required(ns) = required(device).device.modelled_ns(); });
}

int softhfi_device_atomic(softhfi_device *device, softhfi_atomic operation, uint64_t offset,
                          size_t width, uint64_t operand, uint64_t *previous) {
    return explained([&] {
        if (static_cast<unsigned>(operation) > SOFTHFI_ATOMIC_COMPARE_SWAP)
            throw Error(EINVAL, "there is no such atomic operation");
        if (!std::has_single_bit(width) || width > sizeof operand || offset % width != 0)
            throw Error(EINVAL, "an atomic is on 1, 2, 4 or 8 aligned bytes");
        Atomic atomic{static_cast<Atomic::Kind>(operation), operand};
        if (operation == SOFTHFI_ATOMIC_COMPARE_SWAP)
            atomic.previous = required(previous);
        in_region(device, offset, width)
            .access({{{}, Operation::Kind::atomic, {}, &atomic}, offset, width});
        if (previous != nullptr)
            *previous = atomic.previous;
    });
}

int softhfi_device_flush(softhfi_device *device, uint64_t offset, uint64_t length) {
    return explained([&] {
        if (Device &checked_device = in_region(device, offset, length); length != 0)
            checked_device.flush(offset, length);
    });
}

int softhfi_device_request(softhfi_device *device, softhfi_request request, uint64_t offset,
                           void *bytes, size_t length) {
    return explained([&] {
        if (!is_request(request))
            throw Error(EINVAL, "there is no such request");
        const auto opcode = static_cast<Request>(request);
        if (!fits_request(opcode, offset, length) || (length != 0 && bytes == nullptr))
            throw Error(EINVAL, "that request cannot carry those bytes");
        in_region(device, offset, 1)
            .access({{{}, Operation::Kind::request, opcode, bytes}, offset, length});
    });
}

int softhfi_device_line_state(softhfi_device *device, uint64_t offset) {
    LineState state{};
    const int result =
        explained([&] { state = in_region(device, offset, 1).line_state(offset / line_bytes); });
    return result != 0 ? result : static_cast<int>(state);
}

int softhfi_device_bias(softhfi_device *device, uint64_t offset, uint64_t length,
                        softhfi_bias bias) {
    return explained(
        [&] { required(device).device.set_bias(offset, length, bias == SOFTHFI_BIAS_DEVICE); });
}

int softhfi_device_ring(softhfi_device *device, uint64_t value) {
    return explained([&] { required(device).device.ring(value); });
}

int softhfi_device_wait(softhfi_device *device, uint64_t *value, int timeout_ms) {
    return explained([&] {
        uint64_t &rung = required(value);
        rung = required(device).device.wait_for_doorbell(timeout_of(timeout_ms));
    });
}

int softhfi_device_next_job(softhfi_device *device, const softhfi_device_job **job,
                            int timeout_ms) {
    return explained([&] {
        const softhfi_device_job *&next = required(job);
        size_t job_id = 0;
        do
            job_id = required(device).device.wait_for_job(timeout_of(timeout_ms));
        while (!fetch_job(device->device, job_id, device->jobs[job_id]));
        device->running[job_id] = true;
        next = &device->jobs[job_id];
    });
}

int softhfi_device_job_cancelled(const softhfi_device *device, const softhfi_device_job *job) {
    return device->device.cancelled(static_cast<size_t>(job - device->jobs.data())) ? 1 : 0;
}

int softhfi_device_finish_job(softhfi_device *device, const softhfi_device_job *job, int error,
                              const char *why) {
    return explained([&] {
        const size_t job_id = (reinterpret_cast<uintptr_t>(job) -
                               reinterpret_cast<uintptr_t>(required(device).jobs.data())) /
                              sizeof *job;
        if (error < 0)
            throw Error(EINVAL, "a job's error is a positive errno value");
        if (job_id >= device->jobs.size() || !device->running[job_id].exchange(false))
            throw Error(EINVAL, "that is not a job in progress");
        try {
            device->device.finish_accesses();
        } catch (const Error &failed) {
            if (error == 0)
                return end_job(device->device, job_id, failed.code(), failed.what());
        }
        end_job(device->device, job_id, error, why);
    });
}
