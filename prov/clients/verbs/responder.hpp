#pragma once

#include "prov/clients/verbs/completion_queue.hpp"
#include "prov/clients/verbs/receive_queue.hpp"
#include "prov/clients/verbs/transfer.hpp"

namespace softhfi::verbs {

class QueuePair;

// The half of a queue pair that judges a peer's requests and carries them out, strictly one after
// another. message.hpp draws the exchange. datagram.cpp has what a UD queue pair does.
class Responder {
public:
    Responder(QueuePair &pair, const ibv_qp_init_attr_ex &attributes);
    Responder(const Responder &) = delete;
    Responder &operator=(const Responder &) = delete;
    ~Responder() { receives.remove_starved(*this); }

    void start(uint32_t psn) noexcept { next_psn_ = psn; }
    void receive_request(Envelope envelope, Bytes body);
    void receive_datagram(Envelope envelope, Bytes body);
    void resume();       // with the requests that wait
    void drop_waiting(); // The requester has withdrawn them, or will send them again.

    void acknowledge();     // what has been carried out
    void acknowledge_all(); // the same, when the device calls it after acknowledge_soon()
    [[nodiscard]] bool holds(uint32_t psn) const noexcept;

    void run_timer(Clock::time_point now);
    [[nodiscard]] bool has_requests() const noexcept { return !waiting_.empty(); }
    [[nodiscard]] bool is_using(uint32_t key) const noexcept;

    void flush();
    void reset(); // It waits for a transfer to end.

private:
    // A request, as its message gives it.
    struct Request {
        [[nodiscard]] bool takes_receive() const noexcept {
            return envelope.kind <= Kind::send || envelope.has_immediate != 0;
        }

        Envelope envelope;
        Details details;
        Bytes pieces;
        Bytes payload; // or its tail, or the operands
    };
    struct Waiting {
        Envelope envelope;
        std::vector<std::byte> body;
    };
    enum class Outcome : uint8_t { done, waits, refused };

    static bool parse(Envelope envelope, Bytes body, Request &request) noexcept;
    [[nodiscard]] bool is_ready() const noexcept;
    bool take_receive();
    ibv_wc_status locate_receive(uint64_t length, Buffer &buffer) const noexcept;
    Outcome carry_out(Envelope envelope, Bytes body);
    Outcome carry_out_send(const Request &request);
    Outcome carry_out_access(const Request &request);
    void carry_out_atomic(const Request &request, std::byte *target);
    Outcome move_payload(const Request &request, const Buffer &buffer);
    void end_transfer(bool succeeded);
    void finish(const Request &request);
    void respond(const Request &request, const Buffer &data);
    Outcome refuse_request(Envelope envelope, ibv_wc_status status);
    void send_refusal(uint32_t psn, ibv_wc_status status);
    void complete_receive(ibv_wc completion, bool solicited);

    QueuePair &pair_;
    Device &device_;
    Use<CompletionQueue> completions_;
    Use<SharedReceiveQueue> shared_receives_;
    std::optional<ReceiveQueue> own_receives_;

public:
    ReceiveQueue &receives;

private:
    Receive receive_{};
    bool has_receive_ = false; // `receive_` has been taken, and has not completed
    uint32_t next_psn_ = 0;
    std::optional<uint32_t> unacknowledged_psn_;
    bool acknowledges_soon_ = false;
    bool has_heard_ = false;   // since it became ready to receive
    bool has_flushed_ = false; // since it entered the error state
    std::deque<Waiting> waiting_;
    std::optional<Clock::time_point> starved_since_;
    Transfer transfer_; // of the first request that waits
    Buffer transferred_;
};

} // namespace softhfi::verbs
