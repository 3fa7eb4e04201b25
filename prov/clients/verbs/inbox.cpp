#include "prov/clients/verbs/inbox.hpp"

#include <bit>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

namespace softhfi::verbs {

void Inbox::Receive::ended(int failure, const fi_cq_tagged_entry &entry) noexcept {
    ++inbox->ended_;
    has_ended = true;
    error = failure;
    envelope = std::bit_cast<Envelope>(entry.tag);
    serial = static_cast<uint32_t>(entry.data);
    length = entry.len;
}

Inbox::Inbox() noexcept {
    for (size_t i = 0; i < ring_.size(); ++i) {
        receives_[i].inbox = this;
        ring_[i] = &receives_[i];
    }
}

void Inbox::post_receives(fid_ep *endpoint) noexcept {
    for (; posted_ - delivered_ < ring_.size(); ++posted_) {
        Receive &receive = *at(posted_);
        // A wire that has failed would fail each new receive at once.
        if (receive.error == FI_ENETDOWN ||
            fi_trecv(endpoint, receive.bytes.data(), receive.bytes.size(), nullptr, FI_ADDR_UNSPEC,
                     0, ~uint64_t{0}, static_cast<Operation *>(&receive)) != 0)
            return;
    }
}

Inbox::Receive *Inbox::take(uint64_t position) {
    Receive *const receive = at(position);
    if (!receive->has_ended)
        return nullptr;
    if (receive->error == 0) {
        if (position != delivered_ && !is_senders_next(*receive))
            return nullptr;
        note_serial(receive->serial);
    }
    for (; position > delivered_; --position)
        std::swap(at(position), at(position - 1));
    ++delivered_;
    --ended_;
    receive->has_ended = false;
    return receive;
}

bool Inbox::is_senders_next(const Receive &receive) const noexcept {
    return receive.envelope.is_first != 0 || receive.serial == next_serial_ ||
           other_serials_.contains(receive.serial);
}

void Inbox::note_serial(uint32_t serial) {
    if (serial != next_serial_) {
        if (auto node = other_serials_.extract(serial)) {
            node.value() = next_serial_;
            other_serials_.insert(std::move(node));
        } else {
            other_serials_.insert(next_serial_);
        }
    }
    next_serial_ = serial + 1;
}

} // namespace softhfi::verbs
