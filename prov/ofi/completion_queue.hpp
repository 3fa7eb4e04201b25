#pragma once

#include "prov/ofi/domain.hpp"
#include "prov/ofi/error_data.hpp"

namespace softhfi::ofi {

// The queue grows as needed, so the size asked for is only a hint. Errors keep their place among
// the other entries.
class CompletionQueue final : public Waitable {
public:
    CompletionQueue(Domain &parent, fi_cq_attr *attributes, void *context);
    ~CompletionQueue() override;

    // These need no gate, and any thread may call them. Each post() uses up a place that was
    // reserved for it. `text` explains an error, if there is memory for it.
    void reserve_place();
    void release_places(size_t count) noexcept;
    void post(void *context, uint64_t flags, int error, const char *text) noexcept;

    // take() and take_error() need the gate.

    // Copies out entries of one format, and their sources if wanted.
    template <class Entry>
    [[gnu::always_inline]] ssize_t take(void *buffer, size_t count, fi_addr_t *sources) noexcept {
        static_assert(sizeof(Entry) <= sizeof(psm::Completion)); // each format is a prefix of it
        if (has_posted_.load(std::memory_order_relaxed)) [[unlikely]]
            merge_posted();
        if (queue.entries.empty())
            return -FI_EAGAIN;
        Pool<psm::Request> &requests = domain->pool.requests;
        size_t taken = 0;
        auto next = queue.entries.begin();
        for (; taken < count && next != queue.entries.end() && (*next).error == 0;
             ++taken, ++next) {
            psm::Request &request = *next;
            std::memcpy(static_cast<Entry *>(buffer) + taken, &request.entry, sizeof(Entry));
            if (sources != nullptr)
                sources[taken] =
                    request.has(psm::option::located) ? request.origin : FI_ADDR_NOTAVAIL;
            requests.destroy(request);
        }
        queue.entries.start_at(next);
        return taken == 0 && (*next).error != 0 ? -FI_EAVAIL : static_cast<ssize_t>(taken);
    }
    ssize_t take_error(fi_cq_err_entry &into);

    template <class Entry> ssize_t wait_and_take(void *buffer, size_t count, fi_addr_t *sources,
                                                 const void *condition, int timeout_ms);
    void signal();
    State check(bool to_sleep) override;
    bool poll() override;

    Handle<fid_cq> handle;
    const Held<Domain> domain;
    psm::CompletionQueue queue;

private:
    struct Posted {
        void *context;
        uint64_t flags;
        int error;
        std::string text;
    };

    void merge_posted() noexcept;
    bool holds(size_t count) noexcept;

    std::atomic<bool> has_posted_{false};
    std::atomic<bool> signalled_{false};
    bool has_threshold_;
    std::mutex posting_;
    std::vector<Posted> posted_;
    size_t places_ = 0; // reserved in `posted_`
    ErrorData error_data_;
};

} // namespace softhfi::ofi
