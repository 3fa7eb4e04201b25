#pragma once

#include "prov/ofi/counter.hpp"

namespace softhfi::ofi {

// Nothing is pinned or copied: a region only says what peers may touch.
class MemoryRegion final : public Object {
public:
    MemoryRegion(Domain &domain, const fi_mr_attr &attributes, uint64_t flags);

    Handle<fid_mr> handle;

private:
    void close() override;
    void bind(fid &other, uint64_t flags) override;
    void control(int command, void *argument) override;

    Held<Domain> domain_;
    std::shared_ptr<psm::MemoryRegion> mr_ = std::make_shared<psm::MemoryRegion>();
    bool listed_ = false; // among the domain's regions
    Held<Counter> counter_;
};

extern fi_ops_mr mr_ops;
void map_raw_key(const struct fi_mr_map_raw &request);

} // namespace softhfi::ofi
