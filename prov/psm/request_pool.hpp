#pragma once

#include "prov/base/pool.hpp"
#include "prov/base/spare_buffers.hpp"
#include "prov/psm/message.hpp"
#include "prov/psm/request.hpp"

namespace softhfi::psm {

// The requests and unexpected messages of one domain.
class RequestPool {
public:
    Pool<Request> requests;
    Pool<Message> messages;
    SpareBuffers payloads; // of unexpected messages

    // Runs a step that readies a new request, and destroys the request if the step throws.
    void prepare(Request &request, auto &&step) {
        try {
            step();
        } catch (...) {
            requests.destroy(request);
            throw;
        }
    }

    // Reports a request that has ended, and gives it up.
    [[gnu::always_inline]] void finish(Request &request) noexcept {
        if (request.sink->handler != nullptr || request.has(option::carved)) [[unlikely]]
            account_for(request);
        if (request.has(option::report) || (request.error != 0 && !request.has(option::mute)))
            enqueue(request);
        else
            discard(request);
    }

    // Reports an operation that never had a request. False if there is no memory for that now.
    bool try_finish(const Completion &entry, const Sink &sink, uint32_t options,
                    int error) noexcept {
        if (!requests.try_restock())
            return false;
        Request &request = requests.make(entry, &sink, options);
        request.error = error;
        finish(request);
        return true;
    }

    // Gives up a request without a word.
    [[gnu::noinline]] void discard(Request &request) noexcept {
        if (request.has(option::carved))
            end_part(request);
        requests.destroy(request);
    }

private:
    [[gnu::always_inline]] void enqueue(Request &request) noexcept {
        CompletionQueue *queue = request.sink->queue;
        if (queue == nullptr) [[unlikely]]
            return discard(request);
        CompletionQueue::Waiter *waiter = queue->waiter;
        queue->entries.push_back(request);
        if (waiter != nullptr) [[unlikely]]
            waiter->wake();
    }

    [[gnu::noinline]] void account_for(Request &request) noexcept {
        if (request.has(option::carved))
            end_part(request);
        if (request.sink->handler != nullptr)
            request.sink->handler->count(request);
    }

    // Whichever part ends last tells the application that the buffer is its own again.
    void end_part(Request &part) noexcept {
        Request &whole = *part.whole;
        part.options &= ~option::carved;
        if (--whole.parts > 0 || !whole.has(option::retired))
            return;
        part.entry.flags |= flag::multi_recv;
        part.options |= option::report;
        requests.destroy(whole);
    }
};

} // namespace softhfi::psm
