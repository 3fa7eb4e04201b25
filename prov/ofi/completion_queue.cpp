#include "prov/ofi/completion_queue.hpp"

#include "prov/ofi/limits.hpp"

#include <bit>

namespace softhfi::ofi {
namespace {

static_assert(offsetof(psm::Completion, tag) == offsetof(fi_cq_tagged_entry, tag) &&
              offsetof(psm::Completion, data) == offsetof(fi_cq_data_entry, data) &&
              offsetof(psm::Completion, size) == offsetof(fi_cq_msg_entry, len));

template <Locking Mode, class Entry> [[gnu::always_inline]] inline ssize_t
read_from(fid_cq *cq, void *buffer, size_t count, fi_addr_t *sources) noexcept {
    auto &queue = owner<CompletionQueue>(cq);
    Domain &domain = *queue.domain;
    if (!domain.gate.try_enter<Mode>() && !domain.gate.enter()) [[unlikely]]
        return -FI_EOPBADSTATE;
    const bool moved = domain.progress_for(queue.queue);
    const ssize_t result = queue.take<Entry>(buffer, count, sources);
    const bool idle = domain.should_yield(moved || result > 0);
    domain.gate.leave<Mode>();
    if (idle) [[unlikely]]
        domain.yield();
    return result;
}

template <class Entry> ssize_t await_from(fid_cq *cq, void *buffer, size_t count,
                                          fi_addr_t *sources, const void *condition,
                                          int timeout) noexcept {
    return guarded([&] {
        return owner<CompletionQueue>(cq).wait_and_take<Entry>(buffer, count, sources, condition,
                                                               timeout);
    });
}

ssize_t read_error(fid_cq *cq, fi_cq_err_entry *into, uint64_t /*flags*/) noexcept {
    auto &queue = owner<CompletionQueue>(cq);
    return guarded([&] {
        const GateLock lock(queue.domain->gate);
        return queue.take_error(*into);
    });
}

// These errors have no text, since programs that expect none leave err_data unset.
bool is_ordinary(int error) noexcept {
    return error == FI_ENOMSG || error == FI_ETRUNC || error == FI_ECANCELED;
}

// `data` may be the application's own buffer, which an ordinary error leaves as it was.
const char *explain(fid_cq * /*cq*/, int error, const void *data, char *buffer,
                    size_t size) noexcept {
    return give_text(data != nullptr && !is_ordinary(error) ? static_cast<const char *>(data)
                                                            : fi_strerror(error),
                     buffer, size);
}

template <Locking Mode, class Entry> constinit fi_ops_cq cq_ops{
    .size = sizeof(fi_ops_cq),
    .read = [](fid_cq *cq, void *buffer,
               size_t count) { return read_from<Mode, Entry>(cq, buffer, count, nullptr); },
    .readfrom =
        [](fid_cq *cq, void *buffer, size_t count, fi_addr_t *sources) {
            return read_from<Mode, Entry>(cq, buffer, count, sources);
        },
    .readerr = read_error,
    .sread =
        [](fid_cq *cq, void *buffer, size_t count, const void *condition, int timeout) {
            return await_from<Entry>(cq, buffer, count, nullptr, condition, timeout);
        },
    .sreadfrom = await_from<Entry>,
    .signal = [](fid_cq *cq) { return guarded([&] { owner<CompletionQueue>(cq).signal(); }); },
    .strerror = explain,
};

template <Locking Mode> fi_ops_cq *ops_for(fi_cq_format format) {
    switch (format) {
    case FI_CQ_FORMAT_CONTEXT:
        return &cq_ops<Mode, fi_cq_entry>;
    case FI_CQ_FORMAT_MSG:
        return &cq_ops<Mode, fi_cq_msg_entry>;
    case FI_CQ_FORMAT_DATA:
        return &cq_ops<Mode, fi_cq_data_entry>;
    case FI_CQ_FORMAT_TAGGED:
        return &cq_ops<Mode, fi_cq_tagged_entry>;
    default:
        throw Error(FI_EINVAL, "there is no such completion format");
    }
}

std::string explanation(const psm::Request &request) {
    if (request.sink == nullptr && request.extra)
        return {reinterpret_cast<const char *>(request.extra->bytes.data()),
                request.extra->bytes.size()};
    const std::string cause = fi_strerror(request.error);
    return request.peer == 0 ? cause
                             : cause + " (peer " + Address::of_key(request.peer).text() + ")";
}

} // namespace

CompletionQueue::CompletionQueue(Domain &parent, fi_cq_attr *attributes, void *context)
    : Waitable(parent.host), handle(*this, FI_CLASS_CQ, context), domain(parent),
      has_threshold_(attributes != nullptr && attributes->wait_cond == FI_CQ_COND_THRESHOLD) {
    require(attributes != nullptr, FI_EINVAL, "a completion queue needs attributes");
    require((attributes->flags & ~FI_AFFINITY) == 0, FI_EBADFLAGS,
            "unknown completion queue flags");
    if (attributes->format == FI_CQ_FORMAT_UNSPEC)
        attributes->format = FI_CQ_FORMAT_CONTEXT;
    handle.fid.ops = parent.gate.locking() == Locking::none
                         ? ops_for<Locking::none>(attributes->format)
                         : ops_for<Locking::spin>(attributes->format);
    open_wait_object(attributes->wait_obj, attributes->wait_set);
    queue.waiter = wait_object();
    if (wait_object() != nullptr && wait_object()->is_native())
        parent.enable_auto_progress();
}

CompletionQueue::~CompletionQueue() {
    leave_set();
    const ControlLock lock(domain->gate);
    domain->forget(&queue);
    while (!queue.entries.empty())
        domain->pool.requests.destroy(queue.entries.pop_front());
}

void CompletionQueue::reserve_place() {
    const std::lock_guard lock(posting_);
    posted_.reserve(std::bit_ceil(posted_.size() + places_ + 1));
    ++places_;
}

void CompletionQueue::release_places(size_t count) noexcept {
    const std::lock_guard lock(posting_);
    places_ -= count;
}

void CompletionQueue::post(void *context, uint64_t flags, int error, const char *text) noexcept {
    const std::lock_guard lock(posting_);
    --places_;
    Posted &posted = posted_.emplace_back(Posted{context, flags, error, {}});
    has_posted_ = true;
    try {
        posted.text = text;
    } catch (const std::bad_alloc &) {
        warn("out of memory for the text of an error: %s", text);
    }
    wake_waiters();
}

// Moves the entries from post() to the queue, as far as memory lasts. Each has no sink, and keeps
// its text in its Extra.
void CompletionQueue::merge_posted() noexcept {
    const std::lock_guard lock(posting_);
    psm::RequestPool &pool = domain->pool;
    auto next = posted_.begin();
    try {
        for (; next != posted_.end(); ++next) {
            psm::Request &request =
                pool.requests.make(psm::Completion{next->context, next->flags}, nullptr, 0U);
            request.error = next->error;
            if (const Bytes text = std::as_bytes(std::span(next->text)); !text.empty())
                pool.prepare(request,
                             [&] { request.more().bytes.assign(text.begin(), text.end()); });
            queue.entries.push_back(request);
        }
    } catch (const std::bad_alloc &) {
        domain->service->wake_soon();
    }
    posted_.erase(posted_.begin(), next);
    has_posted_ = !posted_.empty();
}

ssize_t CompletionQueue::take_error(fi_cq_err_entry &into) {
    if (!holds(1) || queue.entries.front().error == 0)
        return -FI_EAGAIN;
    const psm::Request &request = queue.entries.front();
    std::memcpy(&into, &request.entry, sizeof request.entry);
    into.olen = request.error == FI_ETRUNC ? request.excess : 0;
    into.err = into.prov_errno = request.error;

    const bool ordinary = is_ordinary(request.error);
    const std::string text = ordinary ? "" : explanation(request);
    const Bytes bytes = std::as_bytes(std::span(text.c_str(), ordinary ? 0 : text.size() + 1));
    if (const MutableBytes given = error_data_.give(into, bytes, domain->fabric->version);
        !given.empty())
        given.back() = {}; // text that was cut short still ends
    domain->pool.requests.destroy(queue.entries.pop_front());
    return 1;
}

// True if the queue has `count` entries, or has an error among its first `count`.
bool CompletionQueue::holds(size_t count) noexcept {
    if (has_posted_)
        merge_posted();
    for (const psm::Request &request : queue.entries)
        if (--count == 0 || request.error != 0)
            return true;
    return false;
}

template <class Entry>
ssize_t CompletionQueue::wait_and_take(void *buffer, size_t count, fi_addr_t *sources,
                                       const void *condition, int timeout_ms) {
    const size_t enough =
        has_threshold_ ? std::max<size_t>(reinterpret_cast<uintptr_t>(condition), 1) : 1;
    ssize_t result = -FI_EAGAIN;
    const auto take_if_ready = [&] {
        if (!holds(enough))
            return signalled_.exchange(false);
        result = take<Entry>(buffer, count, sources);
        return true;
    };
    if (wait(timeout_ms, [&](bool to_sleep) { return domain->check(to_sleep, take_if_ready); }))
        return result;
    const GateLock lock(domain->gate);
    return take<Entry>(buffer, count, sources); // fewer than the threshold will do now
}

void CompletionQueue::signal() {
    require(wait_object() != nullptr, FI_ENOSYS,
            "only a queue with a wait object can be signalled");
    signalled_ = true;
    wake_waiters();
}

Waitable::State CompletionQueue::check(bool to_sleep) {
    return domain->check(to_sleep, [&] { return holds(1) || signalled_.exchange(false); });
}

bool CompletionQueue::poll() {
    return domain->check(false, [&] { return holds(1); }) == State::ready;
}

} // namespace softhfi::ofi
