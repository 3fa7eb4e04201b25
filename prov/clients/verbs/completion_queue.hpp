#pragma once

#include "prov/clients/verbs/context.hpp"

namespace softhfi::verbs {

class CompletionQueue;

struct CompletionChannel final : ibv_comp_channel, Object {
    explicit CompletionChannel(ibv_context &owner) : ibv_comp_channel{&owner} {
        fd = events.descriptor();
    }

    EventQueue<CompletionQueue *> events;
};

class CompletionQueue final : public ibv_cq_ex, public Object {
public:
    // A send queue's entries stay taken until a completion at or after them has been polled.
    struct Release {
        uint64_t *count;
        uint64_t value;
    };

    // ibv_cq is the beginning of ibv_cq_ex.
    static CompletionQueue *of(ibv_cq *queue) noexcept {
        return static_cast<CompletionQueue *>(reinterpret_cast<ibv_cq_ex *>(queue));
    }

    CompletionQueue(Context &owner, const ibv_cq_init_attr_ex &attributes);
    ~CompletionQueue() override;

    void resize(uint32_t entries);
    void arm(bool solicited_only) noexcept;

    // False if the queue has overrun, and the completion is lost.
    [[nodiscard]] bool push(const ibv_wc &completion, bool solicited, Release release);
    // Returns how many completions it gave. It throws in place of those that were lost.
    int poll(std::span<ibv_wc> completions);

    void forget(const uint64_t &count) noexcept; // in each Release
    void discard_notifications();

    uint32_t notifications_given = 0;

private:
    enum class Armed : uint8_t { no, for_solicited, for_any };
    struct Entry {
        ibv_wc completion;
        Release release;
    };

    Entry &at(size_t index) noexcept { return ring_[(first_ + index) & static_cast<size_t>(cqe)]; }
    void disarm() noexcept;
    int advance();
    void offer_extended_calls() noexcept;

    Context &owner_;
    Use<CompletionChannel> channel_;
    std::unique_ptr<Entry[]> ring_; // It has cqe + 1 entries, which is a power of two.
    size_t first_ = 0, count_ = 0;
    Armed armed_ = Armed::no;
    bool has_overrun_ = false;
    std::mutex polling_; // is held from ibv_start_poll() to ibv_end_poll(), and guards `current_`
    ibv_wc current_{};
};

} // namespace softhfi::verbs
