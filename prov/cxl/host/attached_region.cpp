#include "prov/cxl/host/attached_region.hpp"

#include "prov/base/log.hpp"
#include "prov/wire/local_socket.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr const char *home_gone = "the process that opened the region has closed it or died";

Descriptor connect_to_home(const std::string &handle) {
    if (!handle.starts_with(handle_prefix) || handle.size() != handle_length ||
        handle.find_first_not_of("0123456789abcdef", handle_prefix.size()) != std::string::npos)
        throw Error(EINVAL, "that is not a region's handle, or it is from another version");
    Descriptor socket = wire::connect_locally(handle);
    if (!socket && errno == ECONNREFUSED)
        throw Error(ENOENT, "no region has that handle: it has been closed, or it is on another "
                            "machine or in another network namespace");
    checked(socket ? 0 : -1, "connecting to the region's home");
    if (!wire::same_user_pid(socket))
        throw Error(EACCES, "that region belongs to another user");
    return socket;
}

} // namespace

AttachedRegion::Welcome::Welcome(std::string_view name, Time limit)
    : handle(name), socket(connect_to_home(handle)) {
    const Time until = monotonic_now() + limit;
    for (pollfd ready{socket.get(), POLLIN, 0}; ready.revents == 0;) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - monotonic_now());
        if (left.count() <= 0)
            throw Error(ETIMEDOUT, "the process that opened the region does not answer");
        poll(&ready, 1, static_cast<int>(left.count()));
    }
    const Received received =
        wire::receive_locally(socket, std::as_writable_bytes(std::span(&message, 1)), files);
    if (received.size <= 0)
        throw Error(ENOENT, home_gone);
    if (received.size != sizeof message || message.id != HostMessage::current_version ||
        message.value > max_bytes)
        protocol_error("the region's home runs another version of SoftHFI");
    if (message.error == ENOSPC)
        throw Error(ENOSPC, "512 hosts have attached that region already");
    if (message.error != 0)
        throw Error(message.error, "the region's home refuses: " + describe_errno(message.error));
    if (!files[1])
        throw Error(EMFILE, "there is no descriptor left for the region's memory");
}

AttachedRegion::AttachedRegion(std::string_view handle, Time welcome_limit)
    : AttachedRegion(Welcome(handle, welcome_limit)) {
    // The other constructor has finished, so if this throws, the destructor stops the thread.
    driver_.start(events_.get());
    {
        const std::lock_guard lock(driver_);
        call({.kind = HostMessage::Kind::join, .flag = !guard_ || guard_->handles_kernel_faults()});
    }
    enlist();
}

AttachedRegion::AttachedRegion(Welcome welcome)
    : RegionView(std::move(welcome.files[0]), welcome.message.value,
                 welcome.message.flag != 0 ? Mode::explicit_acquire : Mode::faults),
      handle_(std::move(welcome.handle)), filter_memory_(std::move(welcome.files[1])),
      filter_(filter_memory_, filter_bytes()), guard_(make_guard()),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    filter_.protect_from(0);
    channel_.emplace(std::move(welcome.socket), events_.get(), 0);
    if (!guard_)
        return;
    guard_->follow();
    epoll_event wanted{EPOLLIN, {}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, guard_->descriptor(), &wanted), "epoll_ctl");
}

AttachedRegion::~AttachedRegion() {
    delist();
    driver_.stop();
}

void AttachedRegion::tell(const HostMessage &message) {
    if (channel_)
        channel_->send(message);
}

// Gives nothing if the home goes before it has answered.
std::optional<AttachedRegion::Answer> AttachedRegion::try_call(HostMessage request,
                                                               std::string_view text) {
    request.id = ++last_id_;
    if (channel_)
        channel_->send(request, text);
    driver_.await([&] { return !channel_ || answers_.contains(request.id); });
    auto found = answers_.extract(request.id);
    if (found.empty())
        return std::nullopt;
    if (const Answer &answer = found.mapped(); answer.message.error != 0)
        throw Error(answer.message.error, answer.text);
    return std::move(found.mapped());
}

AttachedRegion::Answer AttachedRegion::call(HostMessage request, std::string_view text) {
    std::optional<Answer> answer = try_call(request, text);
    if (!answer)
        throw Error(ENOTCONN, home_gone);
    return std::move(*answer);
}

uint64_t AttachedRegion::add_listener(JobListener &listener) {
    listeners_[++last_id_] = &listener;
    return last_id_;
}

bool AttachedRegion::hold(Lines lines, Access access) {
    const std::lock_guard lock(driver_);
    const std::optional<Answer> answer =
        try_call({.kind = HostMessage::Kind::acquire, .access = access, .lines = lines});
    held_.emplace_back(lines, access);
    const Lines covered = guard_ ? guard_->pages_of(lines) : lines;
    return answer ? answer->message.flag == 0 : !poisoned_.touch(covered);
}

bool AttachedRegion::unhold(Lines lines, Access access) {
    const std::lock_guard lock(driver_);
    const auto found = std::ranges::find(held_, std::pair(lines, access));
    if (found == held_.end())
        return false;
    held_.erase(found);
    tell({.kind = HostMessage::Kind::release, .access = access, .lines = lines});
    return true;
}

std::vector<uint64_t> AttachedRegion::poisoned() {
    const std::lock_guard lock(driver_);
    std::vector<uint64_t> offsets;
    for (uint64_t next = 0;;) {
        const std::optional<Answer> answer =
            try_call({.kind = HostMessage::Kind::poisoned, .lines = {next, next}});
        if (!answer)
            return poisoned_.offsets_below(bytes().size());
        Bytes lines = std::as_bytes(std::span(answer->text));
        for (uint64_t line = 0; softhfi::take(lines, line); next = line + 1)
            offsets.push_back(line * line_bytes);
        if (answer->text.size() < HostMessage::most_text)
            return offsets;
    }
}

void AttachedRegion::unpoison(Lines lines) {
    const std::lock_guard lock(driver_);
    if (try_call({.kind = HostMessage::Kind::clear_poison, .lines = lines}))
        return;
    poisoned_.erase(poisoned_.lower_bound(lines.first), poisoned_.lower_bound(lines.end));
    if (!guard_)
        return;
    guard_->bring_online(lines, poisoned_, nullptr);
    guard_->restore(guard_->pages_of(lines), poisoned_);
}

CounterSet AttachedRegion::count() {
    const std::lock_guard lock(driver_);
    return CounterSet::from_text(call({.kind = HostMessage::Kind::count, .flag = 1}).text);
}

CounterSet AttachedRegion::count(unsigned port) {
    const std::lock_guard lock(driver_);
    return CounterSet::from_text(call({.kind = HostMessage::Kind::count, .value = port}).text);
}

Breakdown AttachedRegion::port_time(unsigned port) {
    const std::lock_guard lock(driver_);
    Breakdown time;
    call({.kind = HostMessage::Kind::port_time, .value = port})
        .text.copy(reinterpret_cast<char *>(&time), sizeof time);
    return time;
}

void AttachedRegion::handle_events() noexcept {
    had_event_ = true;
    if (channel_ && !channel_->exchange([&](const HostMessage &message, std::string_view text) {
            take(message, text);
        }))
        lose_home();
    if (guard_)
        while (const std::optional<PageGuard::Fault> fault = guard_->next_fault())
            take_fault(*fault);
}

// The home is this user's and gave us the memory itself, so what it says is trusted.
void AttachedRegion::take(const HostMessage &message, std::string_view text) {
    using Kind = HostMessage::Kind;
    switch (message.kind) {
    case Kind::answer:
        answers_[message.id] = {message, std::string(text)};
        break;
    case Kind::expose:
        expose(message);
        tell({.kind = Kind::confirm, .value = message.value});
        break;
    case Kind::restore:
        guard_->restore(message.lines, poisoned_);
        break;
    case Kind::fence:
        tell({.kind = Kind::confirm, .value = message.value});
        break;
    case Kind::online:
        guard_->bring_online(message.lines, poisoned_, nullptr);
        tell({.kind = Kind::confirm, .value = message.value});
        break;
    case Kind::resume:
        guard_->resume({message.value, message.flag != 0}, message.error != 0);
        faults_.erase(std::ranges::find(faults_, message.value, &PageGuard::Fault::offset));
        tell({.kind = Kind::resumed, .value = message.value});
        break;
    default:
        if (const auto found = listeners_.find(message.queue); found != listeners_.end())
            found->second->take(message, text);
    }
}

// The device gets the pages in any case, so this host must not keep them unguarded.
void AttachedRegion::expose(const HostMessage &order) noexcept {
    try {
        guard_->expose(order.lines, order.access);
    } catch (const std::exception &error) {
        warn("pages of a region go offline, since they cannot be guarded: %s", error.what());
        for (uint64_t line = order.lines.first; line < order.lines.end;
             line += guard_->page_lines())
            guard_->take_offline({line, line + guard_->page_lines()});
    }
}

void AttachedRegion::take_fault(PageGuard::Fault fault) {
    if (!channel_)
        return resume_alone(fault);
    faults_.push_back(fault);
    tell({.kind = HostMessage::Kind::fault, .flag = fault.unmapped, .value = fault.offset});
}

void AttachedRegion::resume_alone(PageGuard::Fault fault) noexcept {
    guard_->resume(fault, poisoned_.touch(guard_->pages_of(Lines::covering(fault.offset, 1))));
}

// Only the parts of the filter that exist are read, since reading the rest would allocate it.
void AttachedRegion::poison_stale_lines() {
    using Entry = SnoopFilter::Entry;
    const auto *entries = reinterpret_cast<const Entry *>(filter_.data());
    const uint64_t lines = bytes().size() / line_bytes;
    for (off_t end = 0, start = 0; (start = lseek(filter_memory_.get(), end, SEEK_DATA)) >= 0;) {
        end = lseek(filter_memory_.get(), start, SEEK_HOLE);
        for (uint64_t line = static_cast<uint64_t>(start) / sizeof(Entry);
             line < std::min(lines, static_cast<uint64_t>(end) / sizeof(Entry)); ++line)
            if (entries[line].may_be_stale() &&
                (!guard_ || guard_->exposure(line) == Access::write))
                poisoned_.insert(poisoned_.end(), line);
    }
}

// The socket closes only after the home's last thread has ended, so memory and filter are final.
void AttachedRegion::lose_home() noexcept {
    channel_.reset();
    poison_stale_lines();
    std::string why = home_gone;
    if (!poisoned_.empty()) {
        why +=
            "; lines that may be stale, and are now poisoned: " + std::to_string(poisoned_.size());
        warn("%s", why.c_str());
    }
    if (guard_) {
        guard_->restore({0, guard_->lines()}, poisoned_);
        for (const PageGuard::Fault fault : std::exchange(faults_, {}))
            resume_alone(fault);
    }
    for (const auto &[queue, listener] : listeners_)
        listener->home_lost(why, poisoned_.size());
}

} // namespace softhfi::cxl
