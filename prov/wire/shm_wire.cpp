#include "prov/wire/shm_wire.hpp"

#include "prov/base/log.hpp"
#include "prov/base/random.hpp"

#include <algorithm>
#include <fcntl.h>
#include <poll.h>
#include <set>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

using Kind = ShmMessage::Kind;

constexpr int still_there = -1;                      // from read_socket()
constexpr uint32_t listener_event = max_local_peers; // in an event, where others have a link's bell

constexpr Time longest_shortage = std::chrono::seconds(2);

// Pids repeat across PID namespaces, and a child of fork() inherits the token.
uint64_t process_token() {
    static const uint64_t token = random_token();
    return token + static_cast<uint64_t>(getpid());
}

bool has_exited(const Descriptor &pidfd) noexcept {
    pollfd request{pidfd.get(), POLLIN, 0};
    return pidfd && poll(&request, 1, 0) > 0;
}

Cookie cookie_at(const Mapping &page) noexcept {
    return {reinterpret_cast<uintptr_t>(page.data()), *reinterpret_cast<uint64_t *>(page.data())};
}

} // namespace

ShmWire::ShmWire(Address name, ShmSetup setup, const JobKey &key, const Clock &clock)
    : name_(name), realm_(std::move(setup.realm)), listening_since_(setup.listening_since),
      key_(key), clock_(clock), topology_(*setup.topology),
      port_memory_(create_shared_memory("softhfi-port", sizeof(Port))),
      port_pages_(port_memory_, sizeof(Port)), cookie_page_(sizeof(uint64_t)),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      listener_(std::move(setup.listener)), reserve_(checked(eventfd(0, EFD_CLOEXEC), "eventfd")) {
    topology_.place_near(port_pages_.bytes());
    *reinterpret_cast<uint64_t *>(cookie_page_.data()) = random_token();
    allow_copies_by_peers();
    watch(listener_.get(), nullptr);
}

ShmWire::~ShmWire() {
    listener_ = {};
    for (const auto &[address, link] : live_) {
        link->outgoing().close_state.store(CloseState::closed);
        link->socket_ = {};
    }
}

bool ShmWire::handshaking() const noexcept {
    return std::ranges::any_of(live_, [](const auto &entry) {
        return !entry.second->hello_sent_ || !entry.second->greeted();
    });
}

// Notes that descriptors are lacking. True if they have been for too long to go on waiting.
bool ShmWire::shortage_has_lasted() noexcept {
    const Time now = clock_.now();
    retry_due_ = true;
    short_since_ = short_since_.value_or(now);
    return now - *short_since_ > longest_shortage;
}

void ShmWire::refuse_backlog() {
    reserve_ = {};
    while (const Descriptor socket{
        accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)})
        send_signal(socket, Signal::no_descriptors);
    reserve_ = Descriptor(eventfd(0, EFD_CLOEXEC));
}

void ShmWire::prepare_to_sleep() const noexcept {
    port().may_sleep.store(1);
    port().asleep.store(1);
}

ShmWire::Link ShmWire::find(Address peer) const {
    const auto found = live_.find(peer);
    return found == live_.end() ? nullptr : found->second;
}

// Edge-triggered, so that an event which we cannot handle yet does not keep the service thread
// awake.
void ShmWire::watch(int fd, ShmLink *link) {
    epoll_event event{.events = EPOLLIN | EPOLLET,
                      .data = {.u32 = link != nullptr ? link->bell_ : listener_event}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

// A child between fork() and exec() may hold a copy, so closing alone would not end the events.
void ShmWire::drop(Descriptor &descriptor) noexcept {
    if (descriptor)
        epoll_ctl(events_.get(), EPOLL_CTL_DEL, descriptor.get(), nullptr);
    descriptor = {};
}

ShmWire::Link ShmWire::make_link(Address peer) {
    auto link = std::make_shared<ShmLink>();
    link->address_ = peer;
    link->bell_ = static_cast<unsigned>(std::ranges::find(links_, nullptr) - links_.begin());
    if (link->bell_ == max_local_peers)
        throw Error(ENOSPC, "an endpoint has at most " + std::to_string(max_local_peers) +
                                " peers on its host");
    links_.resize(std::max<size_t>(links_.size(), link->bell_ + 1));
    link->token_ = random_token();
    link->fastbox_memory_ = create_shared_memory("softhfi-queue", sizeof(Fastbox));
    link->outgoing_pages_ = Mapping(link->fastbox_memory_, sizeof(Fastbox));
    link->outgoing_ = reinterpret_cast<Fastbox *>(link->outgoing_pages_.data());
    return link;
}

void ShmWire::adopt(ShmLink &link, Descriptor socket, pid_t pid) {
    watch(socket.get(), &link);
    drop(link.socket_);
    link.socket_ = std::move(socket);
    link.pid_ = pid;
}

// False if nobody listens. The link may be left without a socket, for full_progress() to try again.
bool ShmWire::connect_socket(ShmLink &link) {
    Descriptor socket = connect_locally(socket_name(realm_, link.address_));
    if (!socket && errno == ECONNREFUSED)
        return false;
    if (!socket && errno == EAGAIN)
        return true;
    checked(socket.get(), "connect");
    const auto pid = same_user_pid(socket);
    if (!pid)
        throw Error(EACCES, "it belongs to another user");
    adopt(link, std::move(socket), *pid);
    return true;
}

// The kernel limits the descriptors that one user has in flight, so this may take several tries.
void ShmWire::send_own_hello(ShmLink &link) {
    Hello hello{.said = {.bell = link.bell_,
                         .from = name_,
                         .to = link.address_,
                         .process = process_token(),
                         .link = link.token_,
                         .cookie = cookie_at(cookie_page_),
                         .cpus = topology_.bound_cpus()}};
    hello.proof = key_.prove(bytes_of(hello.said));
    link.hello_sent_ =
        link.socket_ && send_hello(link.socket_, hello, port_memory_, link.fastbox_memory_) == 0;
    retry_due_ |= !link.hello_sent_;
}

ShmWire::Link ShmWire::connect(Address peer) {
    Link link = make_link(peer);
    if (peer == name_) {
        link->fastbox_memory_ = {};
        link->hello_sent_ = true;
        link->incoming_ = link->outgoing_;
        link->port_ = &port();
        link->their_bell_ = link->bell_;
        link->memory_ = {getpid(), cookie_at(cookie_page_)};
    } else if (connect_socket(*link)) {
        send_own_hello(*link);
    } else {
        return nullptr;
    }
    return links_[link->bell_] = live_[peer] = link;
}

bool ShmWire::acceptable(const Hello &hello) const noexcept {
    return hello.said.version == shm_version && hello.said.to == name_ &&
           hello.said.from != name_ && hello.said.bell < max_local_peers &&
           key_.verify(bytes_of(hello.said), hello.proof);
}

void ShmWire::accept_hello(const Link &link, const ShmMessage &message, Listener &listener) {
    const Hello::Statement &said = message.hello.said;
    link->incoming_pages_ = Mapping(message.fastbox, sizeof(Fastbox));
    link->port_pages_ = Mapping(message.port, sizeof(Port));
    link->port_pages_.protect_from(offsetof(Port, tids));
    link->incoming_ = reinterpret_cast<Fastbox *>(link->incoming_pages_.data());
    link->port_ = reinterpret_cast<Port *>(link->port_pages_.data());
    link->their_bell_ = said.bell;
    link->process_ = said.process;
    link->their_token_ = said.link;
    link->cpus_ = said.cpus;
    link->memory_ = {link->pid_, said.cookie};
    if (link->pid_ > 0 && said.process != process_token()) {
        link->pidfd_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, link->pid_, 0)));
        if (link->pidfd_)
            watch(link->pidfd_.get(), link.get());
    }
    update_crowded();
    link->ring(); // for whatever we wrote before we could
    listener.greeted(link);
}

void ShmWire::admit_all(Listener &listener) {
    while (Descriptor socket{
        accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
        if (!same_user_pid(socket))
            continue;
        watch(socket.get(), nullptr);
        pending_.push_back(std::move(socket));
    }
    if (const int error = errno; error == EMFILE || error == ENFILE) {
        if (shortage_has_lasted())
            refuse_backlog();
    } else {
        retry_due_ |= error != EAGAIN;
    }

    for (Descriptor &socket : std::exchange(pending_, {})) {
        // A Hello is taken only if a descriptor will be left for the fastbox with which we answer.
        Descriptor spare(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
        const ShmMessage message =
            spare ? read_shm_message(socket) : ShmMessage{.kind = Kind::held_back};
        spare = {};
        if (message.kind == Kind::nothing ||
            (message.kind == Kind::held_back && !shortage_has_lasted())) {
            pending_.push_back(std::move(socket));
            retry_due_ = true;
            continue;
        }
        epoll_ctl(events_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
        if (message.kind == Kind::hello && acceptable(message.hello)) {
            admit(std::move(socket), message, listener);
        } else if (message.kind == Kind::held_back) {
            warn("refused an endpoint on this host: this process is out of descriptors");
            send_signal(socket, Signal::no_descriptors);
        } else if (message.kind != Kind::end) {
            warn("refused an endpoint on this host: it has another job key or version");
            send_signal(socket, Signal::refused);
        }
    }
}

void ShmWire::admit(Descriptor socket, const ShmMessage &message, Listener &listener) {
    const Address peer = message.hello.said.from;
    const pid_t pid = same_user_pid(socket).value_or(0);
    Link link = find(peer);
    try {
        const int error = link ? read_socket(link, listener) : still_there;
        if (link && link->greeted()) {
            if (link->their_token_ == message.hello.said.link)
                return; // a crossed call, already settled
            end(link, error == still_there ? 0 : error, listener);
            link = nullptr;
        }
        if (!link) {
            link = make_link(peer);
            links_[link->bell_] = live_[peer] = link;
        }
        if (!link->hello_sent_ || error != still_there || peer < name_) {
            adopt(*link, std::move(socket), pid);
            send_own_hello(*link);
        }
        accept_hello(link, message, listener);
        service(link, listener); // the socket that we kept may have closed already
    } catch (const std::exception &error) {
        warn("cannot accept %s: %s", peer.chars().data(), error.what());
        if (link)
            end(link, code_of(error), listener);
    }
}

// Reads the messages on a link's socket. Returns why the link is over, or `still_there`.
int ShmWire::read_socket(const Link &link, Listener &listener) {
    const bool exited = has_exited(link->pidfd_);
    while (link->socket_) {
        const ShmMessage message = read_shm_message(link->socket_);
        if (message.kind == Kind::held_back)
            return shortage_has_lasted() ? EMFILE : still_there;
        if (message.kind == Kind::no_descriptors)
            return EMFILE;
        if (message.kind == Kind::nothing && !exited)
            break;
        if (message.kind == Kind::nothing || message.kind == Kind::end) {
            if (!link->greeted())
                return EHOSTUNREACH;
            return link->incoming().close_state.load() == CloseState::closed ? 0 : ECONNRESET;
        }
        if (link->ended_ || message.kind == Kind::wake ||
            (link->greeted() && message.hello.said.link == link->their_token_))
            continue;
        if (message.kind != Kind::hello || link->greeted() || !acceptable(message.hello) ||
            message.hello.said.from != link->address_)
            return message.kind == Kind::refusal ? EACCES : EIO;
        accept_hello(link, message, listener);
    }

    return still_there;
}

void ShmWire::service(const Link &link, Listener &listener) noexcept {
    int error = still_there;
    try {
        if (!link->hello_sent_ && !link->ended_) {
            if (!link->socket_ && !connect_socket(*link))
                throw Error(EHOSTUNREACH, "it has gone");
            send_own_hello(*link);
        }
        error = read_socket(link, listener);
        if (error != still_there) { // a call of its own may have crossed ours
            admit_all(listener);
            if (error == EHOSTUNREACH && link->greeted())
                return;
        }
        if (link->hello_sent_ && link->greeted())
            link->fastbox_memory_ = {};
    } catch (const std::exception &failure) {
        warn("cannot reach %s: %s", link->address_.chars().data(), failure.what());
        error = code_of(failure);
    }
    if (error != still_there)
        end(link, error, listener);
}

void ShmWire::end(const Link &link, int error, Listener &listener) {
    if (std::exchange(link->released_, true))
        return;
    const bool unreported = !link->ended_;
    abandon(*link);
    links_[link->bell_] = nullptr;
    if (unreported)
        listener.ended(*link, error);
    drop(link->socket_); // only now does the peer learn that its buffers are free
    drop(link->pidfd_);
}

void ShmWire::abandon(ShmLink &link) noexcept {
    if (std::exchange(link.ended_, true))
        return;
    link.outgoing().close_state.store(CloseState::broken);
    live_.erase(link.address_);
    update_crowded();
    if (link.released_)
        return; // end() has yet to drain it
    if (link.socket_ && link.hello_sent_) {
        shutdown(link.socket_.get(), SHUT_WR);
    } else { // nobody else has its fastbox
        link.released_ = true;
        drop(link.socket_);
        drop(link.pidfd_);
        links_[link.bell_] = nullptr;
    }
}

bool ShmWire::full_progress(Listener &listener) noexcept {
    const bool retry = std::exchange(retry_due_, false);
    std::array<epoll_event, 64> events{};
    bool moved = false;
    try {
        for (int count = events.size(); count == events.size();) {
            count = epoll_wait(events_.get(), events.data(), events.size(), 0);
            for (const epoll_event &event :
                 std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
                moved = true;
                if (event.data.u32 == listener_event)
                    admit_all(listener);
                else if (const Link link = links_[event.data.u32])
                    service(link, listener);
            }
        }
        if (retry) {
            admit_all(listener);
            for (const Link &link : std::vector(links_))
                if (link && link->fastbox_memory_)
                    service(link, listener);
        }
    } catch (const std::exception &error) {
        warn("%s", error.what());
        retry_due_ = true;
    }
    if (!retry_due_)
        short_since_.reset();
    return moved;
}

void ShmWire::update_crowded() noexcept try {
    std::set<uint64_t> processes{process_token()};
    CpuSet cpus = topology_.bound_cpus();
    for (const auto &[address, link] : live_) {
        if ((link->cpus_ & topology_.bound_cpus()).none())
            continue;
        processes.insert(link->process_);
        cpus |= link->cpus_;
    }
    crowded_ = processes.size() > cpus.count();
} catch (const std::bad_alloc &) {
    crowded_ = true; // yielding is the safe guess
}

} // namespace softhfi::wire
