#include "prov/ofi/counter.hpp"

namespace softhfi::ofi {
namespace {

using Values = Counter::Values;

template <uint64_t Values::*Which> uint64_t read_counter(fid_cntr *counter) noexcept {
    uint64_t value = 0;
    guarded([&] { value = owner<Counter>(counter).read(Which); });
    return value;
}

template <uint64_t Values::*Which, bool Adds>
int change_counter(fid_cntr *cntr, uint64_t value) noexcept {
    auto &counter = owner<Counter>(cntr);
    return guarded([&] {
        const GateLock lock(counter.domain->gate);
        counter.change(Which, value, Adds);
        counter.domain->progress(); // starts the work that this has made due
    });
}

constinit fi_ops_cntr counter_ops{
    .size = sizeof(fi_ops_cntr),
    .read = read_counter<&Values::successes>,
    .readerr = read_counter<&Values::errors>,
    .add = change_counter<&Values::successes, true>,
    .set = change_counter<&Values::successes, false>,
    .wait =
        [](fid_cntr *counter, uint64_t threshold, int timeout) {
            return guarded([&] { return owner<Counter>(counter).wait_for(threshold, timeout); });
        },
    .adderr = change_counter<&Values::errors, true>,
    .seterr = change_counter<&Values::errors, false>,
};

} // namespace

Counter::Counter(Domain &parent, const fi_cntr_attr *attributes, void *context)
    : Waitable(parent.host), handle(*this, FI_CLASS_CNTR, context), domain(parent) {
    handle.fid.ops = &counter_ops;
    const fi_cntr_attr given = attributes != nullptr ? *attributes : fi_cntr_attr{};
    require(given.events == FI_CNTR_EVENTS_COMP, FI_ENOSYS, "a counter counts only completions");
    require(given.flags == 0, FI_EBADFLAGS, "unknown counter flags");
    open_wait_object(given.wait_obj, given.wait_set);
    if (wait_object() != nullptr && wait_object()->is_native())
        parent.enable_auto_progress();
}

Counter::~Counter() {
    leave_set();
    const ControlLock lock(domain->gate);
    domain->forget(static_cast<psm::CompletionHandler *>(this));
    domain->triggers.take([&](const void *counter, const coll::Work &work) {
        return counter == this || work.owner == this;
    });
}

void Counter::count(psm::Request &ended) noexcept {
    if (!ended.has(psm::option::uncounted))
        change(ended.error == 0 ? &Values::successes : &Values::errors, 1, true);
}

void Counter::change(uint64_t Values::*which, uint64_t value, bool adds) noexcept {
    values_.*which = value + (adds ? values_.*which : 0);
    release_work();
    wake_waiters();
}

void Counter::defer(uint64_t threshold, coll::Work work) {
    domain->triggers.add(this, threshold, std::move(work));
    release_work();
}

void Counter::release_work() noexcept {
    domain->triggers.reached(this, values_.successes + values_.errors);
    if (domain->triggers.any_due())
        domain->mark_work_pending();
}

uint64_t Counter::read(uint64_t Values::*which) {
    uint64_t value = 0;
    domain->check(false, [&] {
        value = values_.*which;
        return std::exchange(last_read_.*which, value) != value;
    });
    return value;
}

// An error that the application has not yet read ends the wait too.
int Counter::wait_for(uint64_t threshold, int timeout_ms) {
    int result = -FI_ETIMEDOUT;
    std::optional<uint64_t> errors_known; // our own copy, since other threads may wait too
    const auto settled = [&] {
        errors_known = errors_known.value_or(last_read_.errors);
        if (values_.successes >= threshold)
            result = 0;
        else if ((last_read_.errors = values_.errors) != *errors_known)
            result = -FI_EAVAIL;
        return result != -FI_ETIMEDOUT;
    };
    wait(timeout_ms, [&](bool to_sleep) { return domain->check(to_sleep, settled); });
    return result;
}

bool Counter::poll() {
    return domain->check(false, [&] { return std::exchange(polled_, values_) != values_; }) ==
           State::ready;
}

Waitable::State Counter::check(bool to_sleep) {
    return domain->check(to_sleep, [&] { return std::exchange(checked_, values_) != values_; });
}

} // namespace softhfi::ofi
