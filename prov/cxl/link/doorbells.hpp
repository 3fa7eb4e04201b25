#pragma once

#include "prov/base/error.hpp"
#include "prov/cxl/link/link.hpp"

#include <deque>

namespace softhfi::cxl {

// One end's doorbells, both ways. The reader acknowledges each batch, so that the sender can stop
// before too many are unread.
class Doorbells {
public:
    explicit Doorbells(Link &link) noexcept : link_(link) {}

    void ring(uint64_t value) {
        if (unread_there_ == most_unread)
            throw Error(EAGAIN, "the other end is not reading its doorbells");
        link_.send({IoPacket::Kind::doorbell, 0, 0, 0, value});
        ++unread_there_;
    }

    // False if the packet is not about doorbells, or breaks their limit.
    bool receive(const IoPacket &packet) {
        if (packet.kind == IoPacket::Kind::doorbell && unread.size() < most_unread)
            unread.push_back(packet.address);
        else if (packet.kind == IoPacket::Kind::doorbells_read && unread_there_ >= batch)
            unread_there_ -= batch;
        else
            return false;
        return true;
    }

    void note_read() {
        if (++read_ % batch == 0)
            link_.send({IoPacket::Kind::doorbells_read});
    }

    std::deque<uint64_t> unread;

private:
    static constexpr size_t most_unread = 65536;
    static constexpr size_t batch = 1024;

    Link &link_;
    size_t unread_there_ = 0;
    size_t read_ = 0;
};

} // namespace softhfi::cxl
