#pragma once

#include "prov/accel/accelerator_view.hpp"
#include "prov/cxl/host/attached_region.hpp"

namespace softhfi::accel {

// An accelerator that the region's home has started, and to which this host sends jobs through that
// home. If the home goes, the jobs end as they do when the device dies.
class AttachedAccelerator final : public AcceleratorView, private cxl::AttachedRegion::JobListener {
public:
    AttachedAccelerator(cxl::AttachedRegion &region, unsigned port, Completions &completions);
    ~AttachedAccelerator() override; // cancels this host's unfinished jobs

    [[nodiscard]] unsigned port() const noexcept override { return port_; }
    [[nodiscard]] pid_t pid() const noexcept override { return pid_; }

private:
    void send(const cxl::JobRecord &record, void *context) override;
    bool send_cancel(void *context) override;
    void take(const cxl::HostMessage &news, std::string_view text) noexcept override;
    void home_lost(const std::string &why, size_t poisoned_lines) noexcept override;
    void report_loss(const char *why) noexcept;

    cxl::AttachedRegion &region_;
    unsigned port_;
    pid_t pid_ = 0;
    uint64_t queue_ = 0;
    uint64_t last_job_ = 0;
    std::map<uint64_t, void *> unfinished_; // their contexts, by our numbers for them
    bool loss_reported_ = false;
};

} // namespace softhfi::accel
