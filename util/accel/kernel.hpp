#pragma once

#include "prov/base/io_list.hpp"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace softhfi::accel {

// What the host asked for when it opened this accelerator.
struct Settings {
    std::string engine = "cpu"; // the full name of one of the kernel's engines
    unsigned threads = 1;       // how many the kernel should compute on
};

// A job as its kernel sees it. Any of the kernel's threads may call these, also at once.
class Job {
public:
    [[nodiscard]] virtual std::span<const uint64_t> parameters() const noexcept = 0;
    [[nodiscard]] virtual size_t buffer_count() const noexcept = 0;

    // These throw an Error for a buffer that the job lacks, a range past its end, a poisoned line
    // or a host that has gone. Bytes cross the link on every call, so keep what is needed again.
    [[nodiscard]] virtual size_t buffer_size(size_t buffer) const = 0;
    virtual void read(size_t buffer, size_t offset, MutableBytes into) = 0;
    virtual void write(size_t buffer, size_t offset, Bytes from) = 0;

    // Cheap enough for an inner loop. Once it is true the kernel should return soon, and the job
    // ends with ECANCELED.
    [[nodiscard]] virtual bool cancelled() const noexcept = 0;

protected:
    ~Job() = default;
};

// Made for its first job, and kept until the accelerator closes: its members are the device's own
// memory, where inputs may stay from one job to the next. Jobs come one at a time, in order.
class Kernel {
public:
    virtual ~Kernel() = default;

    // An Error thrown here, or by the constructor, gives an error completion with its code and
    // text, and the accelerator goes on to the next job.
    virtual void run(Job &job) = 0;
};

// A way to run a kernel on this machine. The host sees each as an accelerator.
struct Engine {
    std::string name; // "cpu", or "family:N" where there may be several
    std::string description;
};

// What a kernel's Registration (registry.hpp) says of it.
struct KernelType {
    const char *name;
    std::unique_ptr<Kernel> (*make)(const Settings &settings);
    // Its engines besides "cpu", which every kernel has. It may be slow, since opening "cpu" does
    // not call it. Null for a kernel that runs alike on every accelerator.
    std::vector<Engine> (*engines)();
};

std::span<const KernelType> kernel_types() noexcept;

} // namespace softhfi::accel
