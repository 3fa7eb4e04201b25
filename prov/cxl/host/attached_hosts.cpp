#include "prov/cxl/host/attached_hosts.hpp"

#include "prov/base/log.hpp"
#include "prov/base/random.hpp"
#include "prov/wire/local_socket.hpp"

#include <cinttypes>
#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace softhfi::cxl {
namespace {

constexpr uint64_t listener_tag = Holds::this_host; // Each other tag is a host's id.

std::string new_handle() {
    std::array<char, 17> digits{};
    (void)std::snprintf(digits.data(), digits.size(), "%016" PRIx64, random_token());
    return std::string(handle_prefix) + digits.data();
}

std::string raw_text(const auto &value) {
    return {reinterpret_cast<const char *>(&value), sizeof value};
}

void turn_away(const Descriptor &socket, int error) noexcept {
    wire::send_locally(socket, bytes_of(HostMessage{.kind = HostMessage::Kind::welcome,
                                                    .error = error,
                                                    .id = HostMessage::current_version}));
}

} // namespace

// Stands for an attached host in one accelerator's queue. A job's context is the host's number for
// it.
class AttachedHosts::Proxy final : private Submitter {
public:
    Proxy(HostChannel &channel, uint64_t queue, std::shared_ptr<Port> port)
        : channel_(channel), queue_(queue), port_(std::move(port)) {
        port_->check_device();
        if (port_->jobs() == nullptr)
            throw Error(ENOENT, "that port has no accelerator");
        port_->jobs()->join(*this);
    }
    Proxy(const Proxy &) = delete;
    Proxy &operator=(const Proxy &) = delete;
    virtual ~Proxy() {
        if (!port_->gone())
            port_->jobs()->leave(*this);
    }

    [[nodiscard]] pid_t device() const noexcept { return port_->jobs()->device(); }
    void submit(uint64_t job, std::string_view text) {
        JobRecord record{};
        text.copy(reinterpret_cast<char *>(&record), sizeof record);
        port_->check_device();
        port_->jobs()->submit(record, *this, reinterpret_cast<void *>(job));
    }
    void cancel(uint64_t job) {
        if (!port_->gone())
            port_->jobs()->cancel(*this, reinterpret_cast<void *>(job));
    }

private:
    void job_ended(void *context, int error, const char *why,
                   const Breakdown *time) noexcept override {
        channel_.send({.kind = HostMessage::Kind::job_done,
                       .flag = time != nullptr,
                       .error = error,
                       .queue = queue_,
                       .value = reinterpret_cast<uintptr_t>(context)},
                      (time != nullptr ? raw_text(*time) : "") + why);
    }
    void lines_lost(const char *why) noexcept override {
        channel_.send({.kind = HostMessage::Kind::lines_lost, .queue = queue_}, why);
    }

    HostChannel &channel_;
    uint64_t queue_;
    std::shared_ptr<Port> port_;
};

struct AttachedHosts::Host {
    Host(Descriptor socket, int events, Holds::HostId host_id)
        : id(host_id), channel(std::move(socket), events, host_id) {}

    Holds::HostId id;
    HostChannel channel;
    bool joined = false;             // its application may be touching the region
    uint64_t confirmed = UINT64_MAX; // its last ticket; it is given none before it joins
    std::map<uint64_t, Proxy> submitters;
};

AttachedHosts::AttachedHosts(Region &region, const Descriptor &memory, HomeAgent &home,
                             Holds &holds)
    : region_(region), memory_(memory), home_(home), holds_(holds), handle_(new_handle()),
      filter_memory_(create_shared_memory("softhfi-cxl-filter", region.filter_bytes())),
      filter_(filter_memory_, region.filter_bytes()),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      listener_(wire::listen_locally(handle_)),
      spare_(checked(eventfd(0, EFD_CLOEXEC), "eventfd")) {
    epoll_event wanted{EPOLLIN, {.u64 = listener_tag}};
    checked(epoll_ctl(descriptor(), EPOLL_CTL_ADD, listener_.get(), &wanted), "epoll_ctl");
}

AttachedHosts::~AttachedHosts() = default;

void AttachedHosts::start() noexcept {
    home_.move_filter(reinterpret_cast<SnoopFilter::Entry *>(filter_.data()));
    holds_.share_with(*this);
}

bool AttachedHosts::stop_admitting() noexcept {
    epoll_ctl(descriptor(), EPOLL_CTL_DEL, listener_.get(), nullptr);
    listener_ = {};
    return !hosts_.empty();
}

size_t AttachedHosts::count() const noexcept {
    return static_cast<size_t>(
        std::ranges::count_if(hosts_, [](const auto &entry) { return entry.second->joined; }));
}

// A flood of connections must not hold up the devices, so the rest wait for the next event.
void AttachedHosts::admit_all() {
    const auto next = [&] {
        return Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    };
    for (unsigned left = 16; left > 0; --left) {
        if (Descriptor socket = next()) {
            admit(std::move(socket));
        } else if (errno == EMFILE || errno == ENFILE) {
            spare_ = {};
            turn_away(next(), EMFILE);
            spare_ = Descriptor(eventfd(0, EFD_CLOEXEC));
        } else {
            return;
        }
    }
}

// Every user can list the names of sockets, so it is this check that keeps them out.
void AttachedHosts::admit(Descriptor socket) {
    if (!wire::same_user_pid(socket))
        return turn_away(socket, EACCES);
    if (hosts_.size() == most_hosts)
        return turn_away(socket, ENOSPC);
    const HostMessage welcome{.kind = HostMessage::Kind::welcome,
                              .flag = region_.mode() == Region::Mode::explicit_acquire,
                              .id = HostMessage::current_version,
                              .value = region_.bytes().size()};
    if (wire::send_locally(socket, bytes_of(welcome), {},
                           std::array{memory_.get(), filter_memory_.get()}) != 0)
        return;
    ++last_host_;
    hosts_.emplace(last_host_, std::make_unique<Host>(std::move(socket), descriptor(), last_host_));
}

void AttachedHosts::remove(Holds::HostId id) {
    hosts_.erase(id);
    std::erase_if(promises_, [&](const Promise &promise) { return promise.host == id; });
    holds_.forget(home_, id);
}

void AttachedHosts::handle_events() noexcept {
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(descriptor(), events.data(), events.size(), 0);
    for (const epoll_event &event : std::span(events).first(std::max(count, 0))) {
        const uint64_t tag = event.data.u64;
        try {
            if (tag == listener_tag) {
                admit_all();
                continue;
            }
            Host &host = *hosts_.at(tag);
            if (!host.channel.exchange([&](const HostMessage &message, std::string_view text) {
                    take(host, message, text);
                }))
                remove(tag);
        } catch (const std::exception &error) {
            warn("a host is cut off from its region: %s", error.what());
            if (tag != listener_tag)
                remove(tag);
        }
    }
    settle_tickets();
}

bool AttachedHosts::tell_all(const HostMessage &message) {
    bool told = false;
    for (const auto &[id, host] : hosts_) {
        if (host->joined)
            host->channel.send(message);
        told |= host->joined;
    }
    return told;
}

uint64_t AttachedHosts::order_all(HostMessage message) {
    message.value = last_ticket_ + 1;
    return tell_all(message) ? ++last_ticket_ : 0;
}

void AttachedHosts::settle_tickets() {
    confirmed_ = last_ticket_;
    for (const auto &[id, host] : hosts_)
        confirmed_ = std::min(confirmed_, host->confirmed);
    holds_.confirm(home_, confirmed_);
    for (; !promises_.empty() && confirmed(promises_.front().ticket); promises_.pop_front())
        hosts_.at(promises_.front().host)
            ->channel.send({.kind = HostMessage::Kind::answer, .id = promises_.front().call});
}

void AttachedHosts::restore(Lines pages) noexcept {
    tell_all({.kind = HostMessage::Kind::restore, .lines = pages});
    restored_since_fence_ = true;
}

uint64_t AttachedHosts::fence() noexcept {
    if (needs_fences_ && std::exchange(restored_since_fence_, false))
        last_fence_ = order_all({.kind = HostMessage::Kind::fence});
    return last_fence_;
}

uint64_t AttachedHosts::expose(Lines pages, Access access) noexcept {
    return order_all({.kind = HostMessage::Kind::expose, .access = access, .lines = pages});
}

void AttachedHosts::poison_cleared(Lines lines) noexcept {
    const PageGuard &guard = *holds_.guard();
    const Lines pages = guard.pages_of(lines);
    for (auto first = offline_.lower_bound(pages.first);
         first != offline_.end() && *first < pages.end;) {
        const Lines page{*first, *first + guard.page_lines()};
        if (home_.poisoned().touch(page)) {
            ++first;
            continue;
        }
        first = offline_.erase(first);
        order_all({.kind = HostMessage::Kind::online, .lines = page});
    }
}

void AttachedHosts::grant(const Holds::Hold &hold) noexcept {
    HostChannel &channel = hosts_.at(hold.host)->channel;
    if (!hold.fault)
        return channel.send({.kind = HostMessage::Kind::answer,
                             .flag = home_.poisoned().touch(hold.lines),
                             .id = hold.call});
    const Lines page = holds_.guard()->pages_of(hold.wanted);
    const bool poisoned = home_.poisoned().touch(page);
    if (poisoned)
        offline_.insert(page.first);
    channel.send({.kind = HostMessage::Kind::resume,
                  .flag = hold.fault->unmapped,
                  .error = poisoned ? EIO : 0,
                  .value = hold.fault->offset});
}

void AttachedHosts::take(Host &host, const HostMessage &message, std::string_view text) {
    using enum HostMessage::Kind;
    const uint64_t size = region_.bytes().size();
    if (host.joined == (message.kind == join) || message.kind >= welcome ||
        message.access > Access::write || message.lines.first > message.lines.end ||
        message.lines.end > size / line_bytes ||
        (message.kind == fault && (holds_.guard() == nullptr || message.value >= size)))
        protocol_error("it sent a message that makes no sense");
    switch (message.kind) {
    case release:
        holds_.release(home_, message.lines, message.access, host.id);
        break;
    case fault:
        holds_.take_fault(home_, {message.value, message.flag != 0}, host.id);
        break;
    case resumed:
        holds_.resumed(message.value, host.id);
        break;
    case confirm:
        host.confirmed = std::max(host.confirmed, std::min(message.value, last_ticket_));
        break;
    case cancel:
        host.submitters.at(message.queue).cancel(message.value);
        break;
    case leave_jobs:
        host.submitters.erase(message.queue);
        break;
    default:
        try {
            take_call(host, message, text);
        } catch (const Error &error) {
            host.channel.send({.kind = answer, .error = error.code(), .id = message.id},
                              error.what());
        }
    }
}

void AttachedHosts::take_call(Host &host, const HostMessage &call, std::string_view text) {
    using Kind = HostMessage::Kind;
    const auto port = static_cast<unsigned>(call.value);
    HostMessage answer{.kind = Kind::answer, .id = call.id};
    std::string result;
    switch (call.kind) {
    case Kind::acquire:
        holds_.acquire(call.lines, call.access, host.id).call = call.id;
        return;
    case Kind::clear_poison:
        home_.clear_poison(call.lines);
        region_.restore_unused_pages();
        promises_.push_back({last_ticket_, host.id, call.id});
        return;
    case Kind::join:
        join(host, call.flag != 0);
        break;
    case Kind::poisoned:
        region_.handle_own_events(); // The host may have seen a device die.
        result = poisoned_from(call.lines.first);
        break;
    case Kind::count:
        result = (call.flag != 0 ? region_.totals() : region_.totals(port)).to_text();
        break;
    case Kind::port_time:
        result = raw_text(region_.find_port(port)->time());
        break;
    case Kind::join_jobs:
        answer.value = static_cast<uint64_t>(
            host.submitters
                .try_emplace(call.queue, host.channel, call.queue, region_.find_port(port))
                .first->second.device());
        break;
    default:
        host.submitters.at(call.queue).submit(call.value, text);
    }
    host.channel.send(answer, result);
}

// The host's application has no pointer until these orders have been obeyed, so they need no
// ticket.
void AttachedHosts::join(Host &host, bool handles_kernel_faults) {
    if (PageGuard *guard = holds_.guard()) {
        guard->lead(*this, handles_kernel_faults);
        needs_fences_ |= !handles_kernel_faults;
        for (Lines run; run.end < guard->lines();) {
            run = guard->run_from(run.end, guard->lines());
            if (const Access access = guard->exposure(run.first); access != Access::none)
                host.channel.send(
                    {.kind = HostMessage::Kind::expose, .access = access, .lines = run});
        }
    }
    host.joined = true;
    host.confirmed = last_ticket_;
}

std::string AttachedHosts::poisoned_from(uint64_t first) const {
    std::string lines;
    for (auto line = home_.poisoned().lower_bound(first);
         line != home_.poisoned().end() && *line * line_bytes < region_.bytes().size() &&
         lines.size() < HostMessage::most_text;
         ++line)
        lines += raw_text(*line);
    return lines;
}

} // namespace softhfi::cxl
