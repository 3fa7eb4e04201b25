#pragma once

#include "prov/accel/accelerator_view.hpp"
#include "prov/accel/process.hpp"
#include "prov/cxl/host/region.hpp"

namespace softhfi::accel {

// How long a device's program may take to start. OpenCL drivers can take many seconds.
constexpr Time usual_start_limit = std::chrono::minutes(2);

struct Description {
    std::string name;
    std::string kernels;
    std::string text;
};
std::vector<Description> list_accelerators(const std::string &program,
                                           Time start_limit = usual_start_limit);

struct Options {
    std::string program;
    std::string name; // empty or zero: the program's default
    size_t threads = 0;
    size_t cache_bytes = 0;
    cxl::LinkSettings link;
    Time start_limit = usual_start_limit;
};

// A device process that this host has started, and its queue of jobs.
class Accelerator final : public AcceleratorView {
public:
    Accelerator(cxl::Region &region, const Options &options, Completions &completions);
    ~Accelerator() override; // This host's unfinished jobs give no completion.

    [[nodiscard]] unsigned port() const noexcept override { return port_->index(); }
    [[nodiscard]] pid_t pid() const noexcept override { return process_->pid(); }

private:
    void send(const cxl::JobRecord &record, void *context) override;
    bool send_cancel(void *context) override;

    cxl::Region &region_;
    std::shared_ptr<cxl::Port> port_;
    std::optional<Process> process_;
    std::optional<cxl::JobQueue> jobs_;
};

} // namespace softhfi::accel
