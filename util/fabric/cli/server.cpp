#include "util/fabric/cli/server.hpp"

#include "prov/base/error.hpp"
#include "prov/wire/fabric_socket.hpp"
#include "util/common/failure.hpp"
#include "util/fabric/report/query.hpp"
#include "util/fabric/report/svg.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

namespace softhfi::fabric {

using packet::Opening;

namespace {

// A rank's turn is mostly shorter than it takes to put a CPU to sleep and wake it.
int await(const Descriptor &set, std::span<epoll_event> events, int timeout_ms) {
    constexpr auto spin = 100us;
    const auto look = [&](int ms) {
        return epoll_wait(set.get(), events.data(), static_cast<int>(events.size()), ms);
    };
    for (const auto end = WallClock::now() + spin; timeout_ms != 0 && WallClock::now() < end;) {
        if (const int count = look(0))
            return count;
    }
    return look(timeout_ms);
}

} // namespace

Server::Server(Model &model, Descriptor listener, Driver &driver,
               std::function<void(const std::string &)> refused)
    : model_(model), driver_(driver), refused_(std::move(refused)),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      listener_(std::move(listener)), buffer_(packet::max_fabric_message) {
    watch(listener_, EPOLL_CTL_ADD, this);
}

void Server::watch(const Descriptor &descriptor, int operation, void *name) const {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = name}};
    checked(epoll_ctl(events_.get(), operation, descriptor.get(), &event), "epoll_ctl");
}

void Server::run(const Descriptor &until, const std::function<bool()> &done,
                 Driver::Delay interval) {
    if (until)
        watch(until, EPOLL_CTL_ADD, nullptr);
    std::vector<epoll_event> events;
    for (bool ended = false; !ended && !stopping_;) {
        Driver::Delay delay = driver_.advance();
        if (done && done())
            break;
        if (interval)
            delay = std::min(delay.value_or(*interval), *interval);
        const int64_t timeout_ms =
            delay ? std::chrono::ceil<std::chrono::milliseconds>(*delay).count() : -1;
        events.resize(clients_.size() + 2); // the driver counts on hearing all that has been sent
        const int count = await(events_, events, static_cast<int>(timeout_ms));
        if (count < 0 && errno == EINTR)
            continue;
        for (const epoll_event &event :
             std::span(events).first(static_cast<size_t>(checked(count, "epoll_wait")))) {
            if (event.data.ptr == nullptr)
                ended = true;
            else if (event.data.ptr == this)
                accept();
            else if (auto &client =
                         static_cast<Client &>(*static_cast<Connection *>(event.data.ptr));
                     !serve(client))
                remove(client);
        }
    }
    if (until)
        watch(until, EPOLL_CTL_DEL, nullptr);
}

void Server::accept() {
    try {
        while (Descriptor socket = wire::accept_from_own_user(listener_))
            clients_.emplace_back(std::move(socket), events_);
    } catch (const Error &) {
        accepting_ = false; // until a descriptor is free
        watch(listener_, EPOLL_CTL_DEL, this);
    }
}

void Server::remove(Client &client) {
    if (client.process != nullptr)
        driver_.drop(*client.process);
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, client.socket().get(), nullptr);
    clients_.remove_if([&](const Client &each) { return &each == &client; });
    if (listener_ && !std::exchange(accepting_, true))
        watch(listener_, EPOLL_CTL_ADD, this);
}

// False if the client is done with.
bool Server::serve(Client &client) {
    constexpr unsigned most_messages = 32;
    client.send_rest();
    for (unsigned count = 0; count < most_messages && !client.closing; ++count) {
        const ssize_t size = recv(client.socket().get(), buffer_.data(), buffer_.size(), 0);
        // A reset only says that the peer left something unread. What it sent is still there.
        if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
            break;
        if (size <= 0)
            return false;
        const Bytes message = Bytes(buffer_).first(static_cast<size_t>(size));
        if (client.process == nullptr)
            open(client, message);
        else if (!driver_.receive(*client.process, message))
            return false;
        else if (client.process->state == Process::State::waiting)
            break;
    }
    return !client.closing || client.has_unsent();
}

void Server::open(Client &client, Bytes message) {
    Opening opening;
    try {
        Bytes rest = message;
        if (!take(rest, opening) || opening.protocol != packet::fabric_protocol)
            fail("the fabric is served by another version of SoftHFI");
        if (opening.kind == Opening::Kind::join) {
            packet::Join request;
            if (!take(message, request))
                fail("the request is cut short");
            client.process = &driver_.join(client, request);
            return;
        }
        std::vector<std::string> words(1);
        for (const std::byte letter : rest)
            letter == std::byte{} ? words.emplace_back()
                                  : words.back() += static_cast<char>(letter);
        words.pop_back();
        client.answer(0, execute(words));
    } catch (const std::runtime_error &failure) {
        client.answer(EINVAL, failure.what());
        if (refused_ && opening.kind == Opening::Kind::join)
            refused_(failure.what());
    }
    client.closing = true;
}

std::string Server::execute(const std::vector<std::string> &words) {
    const auto settle = [&] {
        model_.settle();
        driver_.after_command();
    };
    if (driver_.attached() == 0 && !model_.manager().settled())
        settle();
    if (!words.empty() && words.front() == "report") {
        const Query query = Query::of(words);
        if (query.format == Query::Format::svg)
            return draw_svg(model_);
        if (query.format != Query::Format::warnings)
            return query.print(query.tables(model_));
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
    driver_.after_command();
    if (driver_.attached() == 0 && command.verb != Command::Verb::clear)
        settle();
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
    return wire::await_fabric_answer(socket);
}

} // namespace softhfi::fabric
