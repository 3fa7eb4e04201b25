// A device's accesses to the region and to its own memory. Each moves its data over the emulated
// link, and is then priced on the timeline.
#include "prov/cxl/device/device.hpp"
#include "prov/cxl/link/boundary.hpp"

namespace softhfi::cxl {
namespace {

// Lines begun between two passes over the link, so that the host is busy while we ask for more.
constexpr uint64_t issue_batch = 256;

} // namespace

void Device::check_outcome(int error) const {
    if (error == ENOTCONN)
        check_host();
    if (error == EPERM)
        throw Error(EPERM, "the state of the line does not allow that request");
    if (error != 0)
        throw Error(
            error,
            "a line is poisoned: a device died holding it, or the host cannot give up its page");
}

// Returns once every line's operation has begun, or one has failed. It works in `range`, since a
// copy of what has just been written is slow, compared with a hit.
inline void Device::issue(RangeOperation &range, Outcome &outcome) {
    Operation &next = range.first;
    next.outcome = &outcome;
    next.piece = Piece::first_of(range.offset, range.length);
    if (next.piece.size == range.length && !gone_ && cache_.try_start(next))
        return;
    auto *const bytes = static_cast<std::byte *>(next.target);
    uint64_t started = 0;
    bool begun = false; // a request may have no bytes at all
    driver_.await([&] {
        const uint64_t batch_end = started + issue_batch * line_bytes;
        while ((started < range.length || !begun) && outcome.error == 0 && !gone_) {
            if (started >= batch_end && outcome.pending != 0)
                return false;
            const uint64_t left = range.length - started;
            next.piece = Piece::first_of(range.offset + started, left);
            next.target = bytes == nullptr ? nullptr : bytes + started;
            const uint64_t lines =
                next.kind == Operation::Kind::streamed_load && next.piece.whole()
                    ? cache_.start_streaming(next, std::min(left / line_bytes, issue_batch))
                    : 0;
            if (lines == 0 && !cache_.try_start(next))
                return false;
            started += lines != 0 ? lines * line_bytes : next.piece.size;
            begun = true;
        }
        return true;
    });
}

// Issues a range in the way that the port allows, and adds its exchanges to `work`.
void Device::begin(RangeOperation &range, Outcome &outcome, Work &work) {
    using Kind = Operation::Kind;
    Kind &kind = range.first.kind;
    if (connection_.link().has_input()) // a device that only hits still answers snoops
        driver_.step();
    if (pcie() && (kind == Kind::streamed_load || kind == Kind::streamed_store)) {
        work.add_descriptor(kind == Kind::streamed_load ? Direction::h2d : Direction::d2h,
                            range.offset, range.length);
        issue(range, outcome);
        return;
    }
    check_cache();
    const bool uncached = config_.caching_disabled() && kind != Kind::request;
    if (uncached && kind == Kind::load)
        kind = Kind::streamed_load;
    else if (uncached && kind == Kind::store)
        kind = Kind::streamed_store;
    outcome.work = &work;
    outcome.thread = std::this_thread::get_id();
    issue(range, outcome);
    if (uncached) [[unlikely]] {
        range.first = {{}, Kind::evict};
        issue(range, outcome);
    }
    outcome.work = nullptr;
}

// A line that a started access has brought in is not there, in modelled time, until that ends.
Schedule Device::schedule_of(const Outcome &outcome, const Work &work) noexcept {
    Schedule schedule = clock_.timeline().start(work);
    if (outcome.follows != 0)
        if (const auto earlier = started_.find(outcome.follows);
            earlier != started_.end() && earlier->second.schedule.end_ns > schedule.end_ns)
            schedule = earlier->second.schedule;
    return schedule;
}

// An access is priced at one instant, so those of several threads come one after another.
Schedule Device::charge(const Outcome &outcome, const Work &work) noexcept {
    const Schedule schedule = schedule_of(outcome, work);
    clock_.timeline().wait_for(schedule);
    return schedule;
}

// The access is priced once its requests have left, while there is nothing to do but wait.
[[gnu::noinline]] void Device::finish(const Outcome &outcome, const Work &work) {
    std::optional<Schedule> schedule;
    unsigned looks = 0;
    driver_.await([&] {
        if (++looks == 2)
            schedule = charge(outcome, work);
        return outcome.pending == 0;
    });
    if (!schedule)
        schedule = charge(outcome, work);
    if (outcome.snooped.lines != 0)
        clock_.timeline().spend(Cause::snoops,
                                clock_.timeline().add_snoops(*schedule, outcome.snooped));
    check_host();
    check_outcome(outcome.error);
}

// The short way for a hit on one line, which takes no modelled time.
[[gnu::flatten]] inline bool Device::try_hit(RangeOperation &range) noexcept {
    range.first.piece = Piece::first_of(range.offset, range.length);
    return range.first.piece.size == range.length && config_.enabled(dvsec::cache) &&
           !config_.caching_disabled() && !connection_.link().has_input() &&
           cache_.try_hit(range.first);
}

void Device::access(RangeOperation &&range) {
    const std::lock_guard lock(driver_);
    if (try_hit(range))
        return;
    Outcome outcome;
    Work work;
    begin(range, outcome, work);
    const bool all_hit = work.empty() && outcome.follows == 0 && outcome.error == 0 && !gone_;
    if (!all_hit)
        finish(outcome, work);
}

void Device::flush(uint64_t offset, uint64_t length) {
    const std::lock_guard lock(driver_);
    check_cache();
    Work work;
    Outcome outcome{.work = &work};
    std::vector<uint64_t> lines;
    if (length / line_bytes <= cache_.capacity()) {
        RangeOperation range{{{}, Operation::Kind::evict}, offset, length};
        issue(range, outcome);
    } else {
        lines = cache_.resident_lines();
        std::erase_if(lines, [&](uint64_t line) {
            return (line + 1) * line_bytes <= offset || line * line_bytes >= offset + length;
        });
    }
    // The data has not left with the last pull, and this process may end as soon as we return.
    driver_.await([&] {
        evict_some(lines, outcome);
        return gone_ || (lines.empty() && outcome.pending == 0 && connection_.link().drained());
    });
    finish(outcome, work);
}

void Device::check_memory(uint64_t offset, uint64_t length) const {
    if (!within(offset, length, memory_.size()))
        throw Error(EFAULT, "that range is not within the device's memory");
}

Work Device::transfer(DeviceMemory::Transfer transfer) {
    check_host();
    driver_.await([&] { return gone_ || memory_.advance(transfer); });
    check_host();
    Work work;
    work.add(Exchange::bias_check, transfer.asked);
    work.device_memory = transfer.request != Request::rd_own_no_data;
    return work;
}

void Device::access_memory(Request request, uint64_t offset, std::byte *bytes, uint64_t length) {
    check_memory(offset, length);
    const std::lock_guard turn(memory_turn_);
    const std::lock_guard lock(driver_);
    charge({}, transfer({request, offset, length, bytes}));
}

void Device::set_bias(uint64_t offset, uint64_t length, bool device) {
    check_memory(offset, length);
    if (offset % DeviceMemory::page_bytes != 0 || length % DeviceMemory::page_bytes != 0)
        throw Error(EINVAL, "bias is set for whole 4 KiB pages");
    const std::lock_guard turn(memory_turn_);
    const std::lock_guard lock(driver_);
    if (pcie())
        throw Error(EOPNOTSUPP, "the Flex Bus port is set to PCIe, which has no CXL.mem");
    memory_.set_bias(offset, length, device); // first, so that the host gets no new copy
    if (device)
        charge({}, transfer({Request::rd_own_no_data, offset, length}));
}

void Device::compute(double ns) {
    const std::lock_guard lock(driver_);
    clock_.timeline().spend(Cause::compute, ns);
}

double Device::modelled_ns() {
    const std::lock_guard lock(driver_);
    return clock_.timeline().now_ns();
}

} // namespace softhfi::cxl
