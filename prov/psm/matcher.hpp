#pragma once

#include "prov/psm/posted_queue.hpp"
#include "prov/psm/request_pool.hpp"
#include "prov/psm/unexpected_queue.hpp"

#include <functional>
#include <unordered_map>

namespace softhfi::psm {

class Matcher;

// Whoever has put a message in a matcher, and has its data or knows how to get it.
class Keeper {
public:
    // Each gives up a kept message, which is in no queue any more.
    virtual void accept(Message &message, Request &request) = 0;
    virtual void discard(Message &message) = 0;
    // Fails a receive that would have taken a message from beyond a gap.
    virtual void fail_at_gap(Peer &peer, unsigned context, Request &request) noexcept = 0;
    // Fails the receive if some peer that it could hear from has a gap. True if it did.
    virtual bool fail_for_any_gap(const Matcher &matcher, Request &request) noexcept = 0;

protected:
    ~Keeper() = default;
};

// Writes a message's envelope into a request's completion.
inline void describe(Request &request, const Envelope &envelope) noexcept {
    request.entry.flags |= envelope.has_data ? flag::remote_data : 0;
    request.entry.size = envelope.size;
    request.entry.data = envelope.data;
    request.entry.tag = envelope.tag;
    request.peer = envelope.source;
}

// The matched queues of one receive context, which several endpoints may share. Tagged and
// untagged messages never meet; an untagged one has the tag 0.
class Matcher {
public:
    explicit Matcher(RequestPool &pool) noexcept : pool_(pool) {}
    Matcher(const Matcher &) = delete;
    Matcher &operator=(const Matcher &) = delete;
    ~Matcher(); // the keepers that feed it must have gone

    // The application's side. A request has its pattern in entry.tag, ignore and peer.
    void post(Request &request) {
        Queues &queues = queues_[request.has(option::tagged) ? 1 : 0];
        if (queues.unexpected.empty() && gap_holder == nullptr) [[likely]]
            queues.posted.push(request);
        else
            post_after_search(queues, request);
    }

    struct Peek {
        bool claim = false; // keep it for claim(), under the request's context
        bool discard = false;
    };
    // Ends the request at once: with the envelope of the first match, or with no_match.
    void peek(Request &request, Peek how);
    // Receives or discards what was claimed under the request's context. False if nothing was.
    bool claim(Request &request, bool discard);
    bool cancel(void *context) noexcept;
    void discard_posted() noexcept; // without completions

    // A multi-receive buffer with less room than this is given back.
    size_t least_multi_room = 64;
    int no_match = ENOMSG; // or why no message will ever come
    // Set if it may have a gap to report to a receive that finds no message.
    Keeper *gap_holder = nullptr;

    // The keeper's side. Takes the receive that a new message is for, or returns null.
    Request *match(bool tagged, uint64_t tag, uint64_t source, size_t size) {
        PostedQueue &posted = queues_[tagged ? 1 : 0].posted;
        Request *request = posted.find(tag, source);
        if (request == nullptr)
            return nullptr;
        if (request->has(option::multi)) [[unlikely]]
            return match_multi(posted, *request, tagged, tag, source, size);
        posted.remove(*request);
        return request;
    }
    PostedQueue &posted(bool tagged) noexcept { return queues_[tagged ? 1 : 0].posted; }
    UnexpectedQueue &unexpected(bool tagged) noexcept { return queues_[tagged ? 1 : 0].unexpected; }
    void keep(bool tagged, Message &message) noexcept { unexpected(tagged).push(message); }

    // Returns how many receives it has looked at.
    size_t for_each_source(const std::function<void(uint64_t source)> &visit);
    // Ends the receives that name this source, or for 0, those that name none. True if there were
    // any.
    bool fail_from(uint64_t source, int error) noexcept;
    // Ends the oldest plain receive that names no source, with an error that names this one.
    bool fail_one_wildcard(uint64_t source, int error) noexcept;
    // Takes out the messages for which `mine` holds, and hands each to `drop`.
    void purge(const std::function<bool(const Message &)> &mine,
               const std::function<void(Message &)> &drop);

private:
    struct Queues {
        PostedQueue posted;
        UnexpectedQueue unexpected;
    };

    void post_after_search(Queues &queues, Request &request);
    Request *match_multi(PostedQueue &posted, Request &whole, bool tagged, uint64_t tag,
                         uint64_t source, size_t size);
    Request &carve(Request &whole, size_t size);
    bool too_full_for(Request &whole, size_t size) const noexcept;
    void withdraw(Request &request, int error) noexcept;
    bool fail_if_owed(Request &request) noexcept;

    std::array<Queues, 2> queues_;
    RequestPool &pool_;
    std::unordered_multimap<void *, Message *> claimed_;
};

} // namespace softhfi::psm
