#pragma once

#include "prov/clients/verbs/message.hpp"
#include "prov/clients/verbs/operation.hpp"

#include <unordered_set>

namespace softhfi::verbs {

// An endpoint's ring of receives. The provider matches messages in order, but may complete them in
// any, so they are handed over in the ring's. A sender that stops in the middle of a message must
// not hold up the others, so a message also goes once its own sender's previous one has.
class Inbox {
public:
    Inbox() noexcept;
    Inbox(const Inbox &) = delete;
    Inbox &operator=(const Inbox &) = delete;

    void post_receives(fid_ep *endpoint) noexcept;

    void deliver(auto &&to) {
        for (uint64_t position = delivered_; ended_ > 0 && position < posted_; ++position)
            if (const Receive *const next = take(position); next != nullptr && next->error == 0)
                to(next->envelope, Bytes(next->bytes).first(next->length));
    }

private:
    struct Receive final : Operation {
        void ended(int failure, const fi_cq_tagged_entry &entry) noexcept override;

        Inbox *inbox = nullptr;
        bool has_ended = false;
        int error = 0;
        Envelope envelope{};
        uint32_t serial = 0;
        size_t length = 0;
        std::array<std::byte, longest_message> bytes;
    };

    Receive *&at(uint64_t position) noexcept { return ring_[position % ring_.size()]; }
    Receive *take(uint64_t position); // null unless its turn has come
    [[nodiscard]] bool is_senders_next(const Receive &receive) const noexcept;
    void note_serial(uint32_t serial);

    std::array<Receive, 32> receives_;
    std::array<Receive *, 32> ring_{};
    uint64_t posted_ = 0, delivered_ = 0;
    unsigned ended_ = 0; // and not yet delivered

    // The serials of the next messages of the latest sender, and of all the others.
    uint32_t next_serial_ = 0;
    std::unordered_set<uint32_t> other_serials_;
};

} // namespace softhfi::verbs
