#include "util/fabric/cli/server.hpp"

#include "prov/base/error.hpp"
#include "prov/wire/fabric_socket.hpp"
#include "util/common/failure.hpp"
#include "util/fabric/report/query.hpp"
#include "util/fabric/report/svg.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace softhfi::fabric {
namespace {

using packet::Answer;
using packet::Envelope;
using packet::Opening;

constexpr auto longest_sleep = 1ms; // so that the endpoints' clock moves smoothly

std::string text_in(Bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

} // namespace

class Server::Connection final : public Gateway::Client {
public:
    explicit Connection(Descriptor accepted) : socket(std::move(accepted)) {}

    // Like a full receive context, an endpoint that does not read loses packets.
    void deliver(Address from, Bytes packet, Ticks /*waited*/) override {
        if (unsent_bytes_ < packet::fabric_receive_bytes)
            post(bytes_of(Envelope::of(Envelope::Kind::packets, from)), packet);
    }
    void gone(Address peer) override { post(bytes_of(Envelope::of(Envelope::Kind::gone, peer))); }

    void answer_and_close(int error, const std::string &text) {
        post(bytes_of(Answer{static_cast<uint32_t>(error), static_cast<uint32_t>(text.size())}));
        for (Bytes rest = std::as_bytes(std::span(text)); !rest.empty();) {
            const size_t size = std::min(rest.size(), packet::max_fabric_message);
            post(rest.first(size));
            rest = rest.subspan(size);
        }
        closing = true;
    }

    void flush() {
        for (; !unsent_.empty() && sent(unsent_.front(), {}); unsent_.pop_front())
            unsent_bytes_ -= unsent_.front().size();
    }
    [[nodiscard]] bool flushed() const noexcept { return unsent_.empty(); }

    // An endpoint whose send context is full is not read from, which makes it wait.
    [[nodiscard]] bool may_read(const Gateway &gateway) const {
        return !closing && (!address || gateway.has_room(*address));
    }
    [[nodiscard]] pollfd interest(const Gateway &gateway) const {
        const int events = (may_read(gateway) ? POLLIN : 0) | (flushed() ? 0 : POLLOUT);
        return {events != 0 ? socket.get() : -1, static_cast<short>(events), 0};
    }

    Descriptor socket;
    std::optional<Address> address; // of an endpoint
    bool closing = false;

private:
    void post(Bytes head, Bytes rest = {}) {
        if (unsent_.empty() && sent(head, rest))
            return;
        std::vector<std::byte> &message = unsent_.emplace_back(head.begin(), head.end());
        message.insert(message.end(), rest.begin(), rest.end());
        unsent_bytes_ += message.size();
    }
    // Returns false only if the socket is full. After any other error the message is dropped, and
    // the next read will show that the peer has gone.
    [[nodiscard]] bool sent(Bytes head, Bytes rest) const noexcept {
        return wire::send_locally(socket, head, rest) != EAGAIN;
    }

    std::deque<std::vector<std::byte>> unsent_;
    size_t unsent_bytes_ = 0;
};

Server::Server(Model &model, Descriptor listener)
    : model_(model), gateway_(model), listener_(std::move(listener)),
      clock_memory_(create_shared_memory("softhfi-fabric-clock", sizeof(packet::FabricClock))),
      clock_(clock_memory_, sizeof(packet::FabricClock)), buffer_(packet::max_fabric_message) {
    const Plan &plan = model.plan();
    clock().slowdown = plan.slowdown;
    for (const NodeId hfi : plan.job_hosts)
        hosts_.push_back({hfi});
    for (const NodeId hfi : plan.job_hosts.empty() ? plan.topology.hfis() : std::vector<NodeId>{})
        if (std::vector<NodeId> hfis = plan.topology.hfis_of(hfi); !hfis.empty())
            hosts_.push_back(std::move(hfis));
}

Server::~Server() = default;

void Server::run(const Descriptor &until) {
    std::vector<pollfd> watched;
    while (!stopping_) {
        watched = {{until.get(), POLLIN, 0}, {accepting_ ? listener_.get() : -1, POLLIN, 0}};
        for (const Connection &each : connections_)
            watched.push_back(each.interest(gateway_));
        const auto sleep = time_to_sleep();
        const timespec limit{0, sleep.value_or(0ns).count()};
        if (ppoll(watched.data(), watched.size(), sleep ? &limit : nullptr, nullptr) < 0 &&
            errno != EINTR)
            checked(-1, "poll");
        if (watched[0].revents != 0)
            return;
        advance();
        auto polled = watched.begin() + 2;
        for (Connection &each : connections_) {
            if (polled++->revents != 0) {
                each.flush();
                read(each);
            }
        }
        if (connections_.remove_if(
                [](const Connection &each) { return each.closing && each.flushed(); }) > 0)
            accepting_ = true;
        if (watched[1].revents != 0)
            accept();
    }
}

std::optional<Server::WallClock::duration> Server::time_to_sleep() const {
    if (gateway_.attached() == 0)
        return std::nullopt;
    const std::chrono::duration<double> ahead(
        seconds(model_.simulator().events.next() - model_.now()) * model_.plan().slowdown);
    const auto due = advanced_ + std::chrono::ceil<WallClock::duration>(ahead);
    return std::clamp<WallClock::duration>(due - WallClock::now(), 0ns, longest_sleep);
}

void Server::advance() {
    constexpr unsigned most_events = 4096; // between looks at the sockets
    const auto wall = WallClock::now();
    const std::chrono::duration<double> passed =
        std::min<WallClock::duration>(wall - std::exchange(advanced_, wall), 2 * longest_sleep);
    if (gateway_.attached() > 0) {
        const Ticks target = model_.now() + from_seconds(passed.count() / model_.plan().slowdown);
        unsigned events = 0;
        while (events < most_events && model_.simulator().events.step(target))
            ++events;
        if (events < most_events)
            model_.run_until(target);
    }
    // Relaxed: the time orders nothing else.
    clock().now_ns.store(std::chrono::floor<std::chrono::nanoseconds>(model_.now()).count(),
                         std::memory_order_relaxed);
}

void Server::accept() {
    try {
        while (Descriptor socket = wire::accept_from_own_user(listener_))
            connections_.emplace_back(std::move(socket));
    } catch (const Error &) {
        accepting_ = false; // until a descriptor is free
    }
}

void Server::read(Connection &connection) {
    constexpr unsigned most_messages = 32;
    for (unsigned count = 0; count < most_messages && connection.may_read(gateway_); ++count) {
        const ssize_t size = recv(connection.socket.get(), buffer_.data(), buffer_.size(), 0);
        // A reset only says that the peer left something unread. What it sent is still there.
        if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
            return;
        Bytes message = Bytes(buffer_).first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
        Envelope envelope;
        if (!connection.address) {
            open(connection, message);
        } else if (!take(message, envelope) ||
                   !gateway_.send(*connection.address, envelope.peer(), message)) {
            gateway_.detach(*std::exchange(connection.address, std::nullopt));
            connection.closing = true;
        } else if (!std::exchange(script_started_, true)) {
            model_.start_script();
        }
    }
}

void Server::open(Connection &connection, Bytes message) {
    try {
        Bytes rest = message;
        Opening opening;
        if (!take(rest, opening) || opening.protocol != packet::fabric_protocol)
            fail("the fabric is served by another version of SoftHFI");
        if (opening.kind == Opening::Kind::attach) {
            attach(connection, message);
            return;
        }
        std::vector<std::string> words(1);
        for (const char letter : text_in(rest))
            letter == '\0' ? words.emplace_back() : words.back() += letter;
        words.pop_back();
        connection.answer_and_close(0, execute(words));
    } catch (const Failure &failure) {
        connection.answer_and_close(EINVAL, failure.what());
    }
}

void Server::attach(Connection &connection, Bytes message) {
    packet::Attach request;
    if (!take(message, request))
        fail("the request is cut short");
    const Address address{request.host, request.port};
    const Policy &policy = model_.plan().policy;
    const NodeId hfi = place(request.rank);
    const size_t virtual_fabric = message.empty()
                                      ? policy.virtual_fabric_for(hfi, request.traffic_class)
                                      : policy.find_virtual_fabric(text_in(message));
    gateway_.attach(address, hfi, virtual_fabric, connection);
    for (Connection &other : connections_) {
        if (other.address == address) { // it has ended, since its port was free
            other.address.reset();
            other.closing = true;
        }
    }
    connection.address = address;
    wire::send_locally(connection.socket, bytes_of(Answer{0, gateway_.datagram_bytes()}), {},
                       std::array{clock_memory_.get()});
    std::vector<PKey> pkeys{policy.pkey(virtual_fabric, hfi)};
    for (size_t other = 0; other < policy.virtual_fabrics.size(); ++other)
        if (other != virtual_fabric &&
            policy.virtual_fabrics[other].members[hfi] != Membership::none)
            pkeys.push_back(policy.pkey(other, hfi));
    wire::send_locally(connection.socket, std::as_bytes(std::span(pkeys)), {});
}

// Ranks are placed on the hosts in turn, and each further round takes each host's next HFI.
// Endpoints that have no rank are numbered in the order in which they attach.
NodeId Server::place(uint32_t rank) {
    if (gateway_.attached() == 0)
        unranked_ = 0;
    if (rank == packet::Attach::no_rank)
        rank = unranked_++;
    const std::vector<NodeId> &hfis = hosts_[rank % hosts_.size()];
    return hfis[rank / hosts_.size() % hfis.size()];
}

std::string Server::execute(const std::vector<std::string> &words) {
    if (gateway_.attached() == 0 && !model_.manager().settled())
        model_.settle();
    if (!words.empty() && words.front() == "report") {
        const Query query = Query::of(words);
        if (query.format == Query::Format::svg)
            return draw_svg(model_, Timing::wall_clock);
        if (query.format != Query::Format::warnings)
            return query.print(query.tables(model_), Timing::wall_clock);
        std::string lines;
        for (const std::string &warning : query.warnings(model_.topology()))
            lines += warning + '\n';
        return lines;
    }
    if (words == std::vector<std::string>{"stop"}) {
        stopping_ = true;
        listener_ = {}; // the name is free by the time of the answer
        return {};
    }
    Command command;
    try {
        command = parse_command(words, model_.plan());
    } catch (const LeftOut &absent) {
        return fmt::format("Nothing was done: {}.\n", absent.what());
    }
    model_.apply(command);
    if (gateway_.attached() == 0 && command.verb != Command::Verb::clear)
        model_.settle();
    return {};
}

std::string ask_fabric(const std::string &name, const std::vector<std::string> &words) {
    std::string request;
    for (const std::string &word : words)
        request += word + '\0';
    if (sizeof(Opening) + request.size() > packet::max_fabric_message)
        fail("the command is too long");
    const Descriptor socket = wire::connect_to_fabric(name);
    wire::send_locally(socket, bytes_of(Opening{.kind = Opening::Kind::command}),
                       std::as_bytes(std::span(request)));
    return wire::await_fabric_text(socket, wire::await_fabric_answer(socket));
}

} // namespace softhfi::fabric
