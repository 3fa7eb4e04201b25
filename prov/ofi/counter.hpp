#pragma once

#include "prov/ofi/domain.hpp"

namespace softhfi::ofi {

class Counter final : public Waitable, public psm::CompletionHandler {
public:
    Counter(Domain &parent, const fi_cntr_attr *attributes, void *context);
    ~Counter() override;

    struct Values {
        uint64_t successes = 0;
        uint64_t errors = 0;

        bool operator==(const Values &) const = default;
    };

    // These three need the gate.
    void count(psm::Request &ended) noexcept override;
    void change(uint64_t Values::*which, uint64_t value, bool adds) noexcept;
    void defer(uint64_t threshold, coll::Work work);

    uint64_t read(uint64_t Values::*which);
    int wait_for(uint64_t threshold, int timeout_ms);
    State check(bool to_sleep) override; // ready means changed since the last check

    bool poll() override;

    Handle<fid_cntr> handle;
    const Held<Domain> domain;

private:
    void release_work() noexcept;

    Values values_;
    Values checked_;
    Values polled_;
    Values last_read_;
};

} // namespace softhfi::ofi
