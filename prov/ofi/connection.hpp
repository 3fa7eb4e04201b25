#pragma once

#include "prov/ofi/endpoint_core.hpp"
#include "prov/ofi/event_queue.hpp"

namespace softhfi::ofi {

class Endpoint;

// What connected endpoints say to each other, as active messages.
//
//   client                      passive endpoint                  server's new endpoint
//   request, token   ------->   FI_CONNREQ
//   FI_ECONNREFUSED  <-------   reject, token
//   FI_CONNECTED     <-----------------------------------------   FI_CONNECTED; accept, token
//   shutdown         ----------------------------------------->   FI_SHUTDOWN
//
// The server's new endpoint has an address of its own, but fi_getname on the server and fi_getpeer
// on the client still give the listener's address.
struct Note {
    enum class Kind : uint32_t { request, accept, reject, shutdown };

    Kind kind;
    uint32_t unused = 0;
    uint64_t token; // the client's
};

// Sends a note, followed by the application's data. `sink` is told of its delivery or failure.
void send_note(psm::Engine &engine, Address to, const Note &note, Bytes data,
               const psm::Sink &sink);
Bytes connection_data(const void *data, size_t size); // throws if it is too long

// The state of an FI_EP_MSG endpoint. Its calls take the gate.
class Connection final : psm::Observer, psm::CompletionHandler {
public:
    Connection(Endpoint &endpoint, std::optional<Address> destination)
        : endpoint_(endpoint), peer_name_(destination) {}

    // Takes over a connection request, or the address of a passive endpoint.
    void inherit(fid &handle);
    void listen() noexcept; // needs the gate and an enabled endpoint

    void connect(std::optional<Address> listener, Bytes data);
    void accept(Bytes data);
    void shut_down();
    void abandon(); // rejects a request whose acceptance has not reached the client

    [[nodiscard]] std::optional<Address> name() const noexcept { return local_name_; }
    [[nodiscard]] Address peer_name() const;

private:
    enum class State : uint8_t { fresh, requested, connecting, connected, over };

    void prepare(State from);
    void attach(psm::Peer &peer, Bytes data) noexcept;
    void fail(int error, Bytes data = {}) noexcept;
    void hang_up() noexcept;
    void on_note(psm::Peer &from, Bytes text) noexcept override;
    void on_loss(psm::Peer &peer, int error) noexcept override;
    void count(psm::Request &ended) noexcept override;

    Endpoint &endpoint_;
    State state_ = State::fresh;
    bool owes_answer_ = false; // the client whose request it took over has not had one
    bool sent_shutdown_ = false;
    uint64_t token_ = 0;
    std::optional<Address> local_name_;
    std::optional<Address> peer_name_;
    psm::Peer *peer_ = nullptr;
    psm::Sink sink_{nullptr, this};
    EventQueue::Slot first_event_; // FI_CONNECTED, or the error in its place
    EventQueue::Slot shutdown_event_;
};

} // namespace softhfi::ofi
