#include "prov/ofi/connection.hpp"

#include "prov/ofi/calls.hpp"
#include "prov/ofi/limits.hpp"
#include "prov/ofi/naming.hpp"
#include "prov/ofi/passive_endpoint.hpp"

namespace softhfi::ofi {
namespace {

constexpr Time rejection_timeout = std::chrono::seconds(2);

Connection &connection_of(fid_ep *endpoint) {
    const std::unique_ptr<Connection> &connection = owner<Endpoint>(endpoint).connection;
    require(connection != nullptr, FI_ENOSYS, "only an FI_EP_MSG endpoint has a connection");
    return *connection;
}

int set_endpoint_name(fid *self, void *raw, size_t size) noexcept {
    return guarded([&] {
        const std::optional<Address> address = address_from(raw, size);
        auto &endpoint = owner<Endpoint>(self);
        require(address && self->fclass != FI_CLASS_SRX_CTX, FI_EINVAL,
                "an endpoint's name is a sockaddr_in or sockaddr_in6");
        const ControlLock lock(endpoint.domain->gate);
        endpoint.core->rename(*address);
    });
}

int get_endpoint_name(fid *self, void *buffer, size_t *size) noexcept {
    const auto &endpoint = owner<Endpoint>(self);
    if (self->fclass == FI_CLASS_SRX_CTX)
        return -FI_ENOSYS;
    const std::optional<Address> name =
        endpoint.connection ? endpoint.connection->name() : std::nullopt;
    return give_address(name.value_or(endpoint.core->address()), buffer, size);
}

constinit fi_ops_cm cm_ops{
    .size = sizeof(fi_ops_cm),
    .setname = set_endpoint_name,
    .getname = get_endpoint_name,
    .getpeer =
        [](fid_ep *endpoint, void *buffer, size_t *size) {
            return guarded(
                [&] { return give_address(connection_of(endpoint).peer_name(), buffer, size); });
        },
    .connect =
        [](fid_ep *endpoint, const void *to, const void *data, size_t size) {
            return guarded([&] {
                const std::optional<Address> listener = address_from(to, size_by_family);
                require(listener || to == nullptr, FI_EINVAL,
                        "the address to connect to is not a sockaddr_in or sockaddr_in6");
                connection_of(endpoint).connect(listener, connection_data(data, size));
            });
        },
    .listen = unsupported,
    .accept =
        [](fid_ep *endpoint, const void *data, size_t size) {
            return guarded([&] { connection_of(endpoint).accept(connection_data(data, size)); });
        },
    .reject = unsupported,
    .shutdown = [](fid_ep *endpoint,
                   uint64_t) { return guarded([&] { connection_of(endpoint).shut_down(); }); },
    .join = join_group,
};

} // namespace

void install_cm_ops(fid_ep &endpoint) noexcept {
    endpoint.cm = &cm_ops;
}

Bytes connection_data(const void *data, size_t size) {
    require(size <= max_cm_data_bytes && (data != nullptr || size == 0), FI_EINVAL,
            "connection data has at most 256 bytes");
    return {static_cast<const std::byte *>(data), size};
}

void send_note(psm::Engine &engine, Address to, const Note &note, Bytes data,
               const psm::Sink &sink) {
    std::vector<std::byte> text;
    append(text, bytes_of(note), data);
    const int status = engine.note(engine.peer(to), {.sink = &sink}, text);
    require(status == 0, -status, "too much is queued for that peer");
    engine.waker.wake_soon();
}

void Connection::inherit(fid &handle) {
    if (auto *request = as<ConnectionRequest>(&handle)) {
        local_name_ = request->listener.address();
        peer_name_ = request->client;
        token_ = request->token;
        state_ = State::requested;
        owes_answer_ = true;
        request->listener.hand_over(*request);
    } else {
        auto *listener = as<PassiveEndpoint>(&handle);
        require(listener != nullptr, FI_EINVAL,
                "the handle is neither a connection request nor a passive endpoint");
        listener->give_address_to(*endpoint_.core);
    }
}

void Connection::listen() noexcept {
    endpoint_.engine->set_observer(this);
    endpoint_.domain->enable_auto_progress();
}

void Connection::prepare(State from) {
    require(state_ == from, FI_EOPBADSTATE, "an endpoint connects or accepts only once");
    if (!endpoint_.events)
        endpoint_.events = endpoint_.domain->events;
    require(bool(endpoint_.events), FI_ENOEQ, "a connected endpoint needs an event queue");
    endpoint_.enable();
    endpoint_.core->peers.reserve(1);
}

void Connection::connect(std::optional<Address> listener, Bytes data) {
    const ControlLock lock(endpoint_.domain->gate);
    require(listener || peer_name_, FI_EINVAL, "there is no address to connect to");
    prepare(State::fresh);
    peer_name_ = listener ? listener : peer_name_;
    token_ = endpoint_.domain->host.random();
    endpoint_.engine->peer(*peer_name_).bound = true;
    state_ = State::connecting;
    try {
        send_note(*endpoint_.engine, *peer_name_, {.kind = Note::Kind::request, .token = token_},
                  data, sink_);
    } catch (const std::bad_alloc &) {
        if (state_ == State::connecting)
            fail(FI_ENOMEM);
    }
}

void Connection::accept(Bytes data) {
    const ControlLock lock(endpoint_.domain->gate);
    prepare(State::requested);
    psm::Peer &client = endpoint_.engine->peer(*peer_name_);
    // We post our FI_CONNECTED first, so that this client's next FI_CONNREQ cannot overtake it.
    attach(client, {});
    try {
        send_note(*endpoint_.engine, *peer_name_, {.kind = Note::Kind::accept, .token = token_},
                  data, sink_);
    } catch (const std::bad_alloc &) {
        hang_up(); // the close will reject the request
    }
}

void Connection::shut_down() {
    {
        const ControlLock lock(endpoint_.domain->gate);
        require(peer_ != nullptr, FI_ENOTCONN, "the endpoint is not connected");
        endpoint_.core->peers.clear();
        if (!endpoint_.shares_matcher())
            endpoint_.matcher->discard_posted();
        if (!sent_shutdown_ && !peer_->closed())
            send_note(*endpoint_.engine, peer_->address(),
                      {.kind = Note::Kind::shutdown, .token = token_}, {}, sink_);
        sent_shutdown_ = true;
    }
    if (endpoint_.wait_until_idle())
        return;
    const ControlLock lock(endpoint_.domain->gate);
    endpoint_.engine->transport.end(*peer_, ECANCELED,
                                    "did not take what was sent before the shutdown");
}

void Connection::abandon() {
    EndpointCore &core = *endpoint_.core;
    {
        const ControlLock lock(endpoint_.domain->gate);
        state_ = State::over;
        if (!owes_answer_)
            return;
        core.enable();
        send_note(*core.engine(), *peer_name_, {.kind = Note::Kind::reject, .token = token_}, {},
                  sink_);
        owes_answer_ = false;
    }
    // The rejection needs a new connection, which an engine that is closing would not complete.
    endpoint_.domain->progress_until(rejection_timeout,
                                     [&] { return !core.engine()->works_for(&sink_); });
}

Address Connection::peer_name() const {
    const ControlLock lock(endpoint_.domain->gate);
    require(peer_name_ && state_ != State::fresh, FI_ENOTCONN, "the endpoint is not connected");
    return *peer_name_;
}

void Connection::attach(psm::Peer &peer, Bytes data) noexcept {
    state_ = State::connected;
    peer_ = &peer;
    peer.bound = true;
    endpoint_.core->peers = {&peer};
    endpoint_.events->post_connection(FI_CONNECTED, endpoint_.handle.fid.fid, nullptr, data,
                                      std::move(first_event_));
}

void Connection::fail(int error, Bytes data) noexcept {
    state_ = State::over;
    endpoint_.core->peers.clear();
    fid &self = endpoint_.handle.fid.fid;
    endpoint_.events->post_error({&self, self.context}, error, data, std::move(first_event_));
}

void Connection::hang_up() noexcept {
    if (state_ != State::connected)
        return;
    state_ = State::over;
    endpoint_.core->peers.clear();
    endpoint_.events->post_connection(FI_SHUTDOWN, endpoint_.handle.fid.fid, nullptr, {},
                                      std::move(shutdown_event_));
}

void Connection::on_note(psm::Peer &from, Bytes text) noexcept {
    Note note{};
    if (!take(text, note) || note.token != token_)
        return;
    if (note.kind == Note::Kind::shutdown && &from == peer_)
        return hang_up();
    if (state_ != State::connecting)
        return;
    endpoint_.engine->peer(*peer_name_).bound = false;
    if (note.kind != Note::Kind::accept)
        return fail(FI_ECONNREFUSED, text);
    attach(from, text);
}

// A listener answers every request before it closes, so only its failure refuses a connection here.
void Connection::on_loss(psm::Peer &peer, int error) noexcept {
    if (&peer == peer_) {
        endpoint_.core->peers.clear();
        hang_up();
    } else if (state_ == State::connecting && peer.address() == peer_name_ && error != 0) {
        fail(FI_ECONNREFUSED);
    }
}

void Connection::count(psm::Request &ended) noexcept {
    owes_answer_ &= ended.error != 0;
    if (ended.error != 0 && state_ == State::connecting)
        fail(ended.error == FI_EACCES ? FI_EACCES : FI_ECONNREFUSED);
    else if (ended.error != 0)
        hang_up();
}

} // namespace softhfi::ofi
