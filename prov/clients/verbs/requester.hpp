#pragma once

#include "prov/clients/verbs/send_queue.hpp"

namespace softhfi::verbs {

class QueuePair;

// The half of a queue pair that sends what is in its send queue, and completes it. message.hpp
// draws the exchange.
class Requester {
public:
    Requester(QueuePair &pair, const ibv_qp_init_attr_ex &attributes);

    void send_what_is_ready();
    void receive(Envelope envelope, Bytes body); // a verdict, or the answer to a probe
    void take_verdicts();                        // that have arrived, as an adapter would have

    void run_timer(Clock::time_point now);
    [[nodiscard]] bool has_requests() const noexcept { return queue.completed() < queue.posted(); }
    [[nodiscard]] bool is_drained() const noexcept { return queue.completed() == next_; }

    void flush();
    void reset();
    void conceal(uint32_t lkey) noexcept; // The responder may no longer reach this region.

    SendQueue queue;

private:
    // The wait for the oldest request's verdict.
    struct Wait {
        uint64_t request = UINT64_MAX;
        Clock::time_point since;
        unsigned retries = 0;
        bool is_probing = false;
        unsigned failures_before = 0; // the peer's, when the probing began
    };

    [[nodiscard]] uint32_t psn_of(uint64_t request) const noexcept;
    [[nodiscard]] bool may_send(const SendRequest &request) const noexcept;
    ibv_wc_status locate(const SendRequest &request, Buffer &buffer) const noexcept;
    void send_request(SendRequest &request, const Buffer &buffer);
    void send_long(SendRequest &request, Envelope envelope, Details details, const Buffer &buffer);
    bool send_datagram(const SendRequest &request, const Buffer &buffer);
    void receive_verdict(Envelope envelope, Bytes body);
    void receive_response(Bytes data);
    void retry();
    void probe(Clock::time_point now);
    void complete(ibv_wc_status status);
    void fail(ibv_wc_status status);
    void withdraw();

    QueuePair &pair_;
    Device &device_;
    uint64_t next_ = 0;     // to send
    uint64_t started_ = 0;  // The requests before this have been sent at least once.
    unsigned fetching_ = 0; // reads and atomic operations on their way
    Wait wait_;
};

} // namespace softhfi::verbs
