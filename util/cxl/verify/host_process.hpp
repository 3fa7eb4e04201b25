#pragma once

#include "prov/cxl/host/attached_region.hpp"

namespace softhfi::cxl {

// A second host: a process that attaches a region, and answers each question with a function.
class HostProcess {
public:
    using Program = std::function<uint64_t(AttachedRegion &region, uint64_t question)>;

    // This forks, so the process must have no other threads yet.
    explicit HostProcess(const Program &program);
    HostProcess(const HostProcess &) = delete;
    HostProcess &operator=(const HostProcess &) = delete;
    ~HostProcess() { kill(); }

    [[nodiscard]] pid_t pid() const noexcept { return pid_; }

    // These throw ENOTCONN if the process has ended, as it does when its function throws.
    void attach(RegionView &region);
    void ring(uint64_t question);
    uint64_t answer();
    uint64_t ask(uint64_t question) {
        ring(question);
        return answer();
    }

    void kill() noexcept;

private:
    Descriptor socket_;
    pid_t pid_ = 0;
};

} // namespace softhfi::cxl
