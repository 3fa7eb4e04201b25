#pragma once

#include "prov/ofi/fabric.hpp"
#include "prov/ofi/waitable.hpp"

#include <mutex>
#include <vector>

namespace softhfi::ofi {

// Several queues and counters that share one wait object.
class WaitSet final : public Waitable {
public:
    WaitSet(Fabric &fabric, const fi_wait_attr *attributes);

    State check(bool to_sleep) override;
    int wait_for_any(int timeout_ms);

    Handle<fid_wait> handle;

private:
    friend class Waitable;

    Held<Object> fabric_;
    std::mutex mutex_;
    std::vector<Waitable *> members_;
};

// Completion queues and counters to be polled together.
class PollSet final : public Object {
public:
    explicit PollSet(Object &domain);

    void add(fid &member);
    void remove(fid &member);
    int poll(void **contexts, int count);

    Handle<fid_poll> handle;

private:
    struct Member {
        Held<Waitable> waitable;
        const fid *id;
    };

    Held<Object> domain_;
    std::mutex mutex_;
    std::vector<Member> members_;
};

} // namespace softhfi::ofi
