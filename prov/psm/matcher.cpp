#include "prov/psm/matcher.hpp"

#include "prov/psm/peer.hpp"

namespace softhfi::psm {
namespace {

bool lies_beyond_gap(const Message &message) noexcept {
    return message.after_gap && message.peer->gap;
}

} // namespace

Matcher::~Matcher() {
    discard_posted();
}

void Matcher::discard_posted() noexcept {
    for (Queues &queues : queues_) {
        for (Request &request : queues.posted.all()) {
            queues.posted.remove(request);
            request.options |= option::retired;
            if (!request.has(option::multi) || request.parts == 0)
                pool_.discard(request);
        }
    }
}

void Matcher::post_after_search(Queues &queues, Request &request) {
    const Pattern pattern = PostedQueue::pattern(request);
    while (Message *message = queues.unexpected.find(pattern)) {
        const bool multi = request.has(option::multi);
        if (multi && too_full_for(request, message->envelope.size))
            return withdraw(request, 0);
        if (multi && !pool_.requests.try_restock())
            return withdraw(request, ENOMEM);
        const bool fails = lies_beyond_gap(*message); // the message then stays for the next receive
        const size_t size = fails ? 0 : message->envelope.size;
        Request &receive = multi ? carve(request, size) : request;
        const bool last = !multi || request.has(option::retired);
        if (fails) {
            message->keeper->fail_at_gap(*message->peer, message->context, receive);
        } else {
            queues.unexpected.remove(*message);
            message->keeper->accept(*message, receive);
        }
        if (last)
            return;
    }
    if (!fail_if_owed(request))
        queues.posted.push(request);
}

// A receive that finds no message may be waiting for one that was lost.
bool Matcher::fail_if_owed(Request &request) noexcept {
    if (gap_holder == nullptr || request.has(option::multi))
        return false;
    if (gap_holder->fail_for_any_gap(*this, request))
        return true;
    if (request.peer == 0)
        gap_holder = nullptr;
    return false;
}

// A message is cut short only by a buffer that has all its room.
bool Matcher::too_full_for(Request &whole, size_t size) const noexcept {
    return size > whole.entry.size && whole.entry.data != 0;
}

// A multi-receive buffer's entry.data counts the messages that it has taken.
Request &Matcher::carve(Request &whole, size_t size) {
    Request &part = pool_.requests.make(whole.entry, whole.sink,
                                        (whole.options & ~option::multi) | option::carved);
    part.whole = &whole;
    part.entry.size = std::min(size, whole.entry.size);
    whole.entry.buffer = static_cast<std::byte *>(whole.entry.buffer) + part.entry.size;
    whole.entry.size -= part.entry.size;
    ++whole.entry.data;
    ++whole.parts;
    if (whole.entry.size < std::max<size_t>(least_multi_room, 1))
        whole.options |= option::retired;
    return part;
}

Request *Matcher::match_multi(PostedQueue &posted, Request &whole, bool tagged, uint64_t tag,
                              uint64_t source, size_t size) {
    if (too_full_for(whole, size)) {
        posted.remove(whole);
        withdraw(whole, 0);
        return match(tagged, tag, source, size);
    }
    Request &part = carve(whole, size);
    if (whole.has(option::retired))
        posted.remove(whole);
    return &part;
}

// Ends a receive that has no message. A multi-receive buffer's parts may still be filling, and
// the last of them then gives it back.
void Matcher::withdraw(Request &request, int error) noexcept {
    if (request.has(option::multi) && request.parts > 0) {
        request.options |= option::retired;
        return;
    }
    request.error = error;
    request.excess = 0;
    request.entry.size = request.entry.data = 0;
    if (!request.has(option::multi))
        return pool_.finish(request);
    request.entry.flags = flag::multi_recv | (error != 0 ? request.entry.flags : 0);
    request.options |= option::report | option::uncounted;
    pool_.finish(request);
}

void Matcher::peek(Request &request, Peek how) {
    UnexpectedQueue &unexpected = queues_[1].unexpected;
    Message *message = unexpected.find(PostedQueue::pattern(request));
    request.options |= option::uncounted;
    request.entry.buffer = nullptr;
    if (message == nullptr) {
        if (!fail_if_owed(request))
            withdraw(request, no_match);
        return;
    }
    if (lies_beyond_gap(*message))
        return message->keeper->fail_at_gap(*message->peer, message->context, request);
    if (how.claim && !how.discard)
        pool_.prepare(request, [&] { claimed_.emplace(request.entry.context, message); });
    describe(request, message->envelope);
    pool_.finish(request);
    if (how.claim || how.discard)
        unexpected.remove(*message);
    if (how.discard)
        message->keeper->discard(*message);
}

bool Matcher::claim(Request &request, bool discard) {
    const auto found = claimed_.find(request.entry.context);
    if (found == claimed_.end())
        return false;
    Message &message = *found->second;
    claimed_.erase(found);
    if (!discard) {
        message.keeper->accept(message, request);
        return true;
    }
    describe(request, message.envelope);
    request.entry.buffer = nullptr;
    pool_.finish(request);
    message.keeper->discard(message);
    return true;
}

bool Matcher::cancel(void *context) noexcept {
    for (Queues &queues : queues_) {
        for (Request &request : queues.posted.all()) {
            if (request.entry.context != context)
                continue;
            queues.posted.remove(request);
            withdraw(request, ECANCELED);
            return true;
        }
    }
    return false;
}

size_t Matcher::for_each_source(const std::function<void(uint64_t)> &visit) {
    uint64_t last = 0;
    size_t count = 0;
    for (Queues &queues : queues_) {
        for (const Request &request : queues.posted.all()) {
            ++count;
            if (request.peer != 0 && request.peer != last)
                visit(last = request.peer);
        }
    }
    return count;
}

bool Matcher::fail_from(uint64_t source, int error) noexcept {
    bool any = false;
    for (Queues &queues : queues_) {
        for (Request &request : queues.posted.all()) {
            if (request.peer != source)
                continue;
            queues.posted.remove(request);
            withdraw(request, error);
            any = true;
        }
    }
    return any;
}

bool Matcher::fail_one_wildcard(uint64_t source, int error) noexcept {
    for (Queues &queues : queues_) {
        for (Request &request : queues.posted.all()) {
            if (request.peer != 0 || request.has(option::multi))
                continue;
            queues.posted.remove(request);
            request.peer = source;
            withdraw(request, error);
            return true;
        }
    }
    return false;
}

void Matcher::purge(const std::function<bool(const Message &)> &mine,
                    const std::function<void(Message &)> &drop) {
    for (Queues &queues : queues_) {
        for (Message &message : queues.unexpected.all()) {
            if (!mine(message))
                continue;
            queues.unexpected.remove(message);
            drop(message);
        }
    }
    std::erase_if(claimed_, [&](const auto &claim) {
        const bool doomed = mine(*claim.second);
        if (doomed)
            drop(*claim.second);
        return doomed;
    });
}

} // namespace softhfi::psm
