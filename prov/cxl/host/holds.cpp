#include "prov/cxl/host/holds.hpp"

#include "prov/base/log.hpp"

namespace softhfi::cxl {
namespace {

constexpr uint64_t longest_run = 256; // pages

} // namespace

Lines Holds::PageRun::extend(Lines page, uint64_t limit, auto &&joins) {
    const uint64_t step = page.end - page.first;
    pages_ = page.first == end_ ? std::min(2 * pages_, longest_run) : 1;
    limit = std::min(limit, page.first + pages_ * step);
    for (end_ = page.end; end_ < limit && joins(Lines{end_, end_ + step});)
        end_ += step;
    return {page.first, end_};
}

[[gnu::noinline]] bool Holds::is_held(uint64_t line, Access against) const noexcept {
    return std::ranges::any_of(holds_, [&](const Hold &hold) {
        const Access excluded = hold.granted ? hold.access : hold.recalled;
        return hold.lines.contains(line) && hold.queued_behind == 0 &&
               (excluded == Access::write || against == Access::write);
    });
}

// The kernel may refuse: it will not unmap a page that the application has locked, for one.
[[gnu::noinline]] bool Holds::expose(uint64_t line, Access access) noexcept {
    const Lines own = guard_->pages_of({line, line + 1});
    const Lines run = exposing_.extend(own, guard_->lines(), [&](Lines page) {
        return guard_->exposure(page.first) < access && !is_held(page.first, Access::write);
    });
    for (Lines pages = run;; pages = own) { // the refusal may be for a neighbour
        try {
            guard_->expose(pages, access);
            if (const uint64_t ticket = others_ == nullptr ? 0 : others_->expose(pages, access))
                unconfirmed_.push_back({pages, ticket});
            return true;
        } catch (const std::exception &error) {
            if (pages != own)
                continue;
            if (!std::exchange(warned_, true))
                warn("a device is refused a page, which may be locked in memory: %s", error.what());
            return false;
        }
    }
}

Holds::Admission Holds::admit(uint64_t line, Access access) {
    const bool exposed = !guard_ || line >= guard_->lines() || guard_->exposure(line) >= access;
    if (exposed && holds_.empty() && unconfirmed_.empty()) [[likely]]
        return Admission::granted;
    if (is_held(line, access))
        return Admission::delayed;
    if (!exposed && !expose(line, access))
        return Admission::refused;
    return ticket_for({line, line + 1}) == 0 ? Admission::granted : Admission::delayed;
}

void Holds::poison_cleared(const HomeAgent &home, Lines lines) noexcept {
    if (!guard_)
        return;
    guard_->bring_online(lines, home.poisoned(), &home);
    if (others_ != nullptr)
        others_->poison_cleared(lines);
}

uint64_t Holds::ticket_for(Lines lines) const noexcept {
    uint64_t ticket = 0;
    for (const Exposure &exposure : unconfirmed_)
        if (exposure.pages.first < lines.end && lines.first < exposure.pages.end)
            ticket = exposure.ticket;
    return ticket;
}

// An unmapped page can be mapped again only as writable, so then sharers must go too.
void Holds::begin(Hold &hold) const noexcept {
    hold.queued_behind = 0;
    if (guard_ && hold.recalled != Access::write)
        for (uint64_t line = hold.lines.first; line < hold.lines.end; line += guard_->page_lines())
            if (guard_->exposure(line) == Access::write)
                hold.recalled = Access::write;
}

Holds::Hold &Holds::add(Hold hold) {
    hold.cursor = hold.lines.first;
    hold.queued_behind = ticket_for(hold.lines);
    if (hold.queued_behind == 0)
        begin(hold);
    holds_.push_back(hold);
    ++unfinished_;
    return holds_.back();
}

Holds::Hold &Holds::acquire(Lines wanted, Access access, HostId host) {
    return add({.wanted = wanted,
                .access = access,
                .lines = guard_ ? guard_->pages_of(wanted) : wanted,
                .recalled = access,
                .host = host});
}

bool Holds::release(HomeAgent &home, Lines wanted, Access access, HostId host) {
    const auto found = std::ranges::find_if(holds_, [&](const Hold &hold) {
        return hold.wanted == wanted && hold.access == access && hold.seen && hold.host == host;
    });
    if (found == holds_.end())
        return false;
    const Lines lines = found->lines;
    holds_.erase(found);
    home.reconsider(lines);
    return true;
}

void Holds::take_fault(const HomeAgent &home, PageGuard::Fault fault, HostId host) {
    const Lines wanted = Lines::covering(fault.offset, 1);
    const Lines pages =
        faulting_.extend(guard_->pages_of(wanted), guard_->lines(), [&](Lines page) {
            return guard_->exposure(page.first) != Access::none && home.unused(page);
        });
    add({.wanted = wanted, .lines = pages, .fault = fault, .host = host});
    ++faults_;
}

void Holds::take_faults(const HomeAgent &home) {
    while (const std::optional<PageGuard::Fault> fault = guard_->next_fault())
        take_fault(home, *fault, this_host);
}

void Holds::resumed(uint64_t offset, HostId host) noexcept {
    const auto found = std::ranges::find_if(holds_, [&](const Hold &hold) {
        return hold.host == host && hold.granted && hold.expiry == never && hold.fault &&
               hold.fault->offset == offset;
    });
    if (found != holds_.end())
        found->expiry = monotonic_now() + fault_hold;
}

void Holds::confirm(HomeAgent &home, uint64_t ticket) {
    while (!unconfirmed_.empty() && unconfirmed_.front().ticket <= ticket) {
        const Lines pages = unconfirmed_.front().pages;
        unconfirmed_.pop_front();
        home.reconsider(pages);
    }
    for (Hold &hold : holds_)
        if (hold.queued_behind != 0 && hold.queued_behind <= ticket)
            begin(hold);
}

void Holds::forget(HomeAgent &home, HostId host) {
    std::erase_if(holds_, [&](const Hold &hold) {
        if (hold.host == host && (!hold.granted || hold.fault))
            --unfinished_;
        return hold.host == host;
    });
    home.reconsider({0, UINT64_MAX});
}

bool Holds::advance(HomeAgent &home, Hold &hold) {
    if (hold.queued_behind != 0)
        return false;
    const uint64_t before = hold.cursor;
    hold.cursor = home.recall({before, hold.lines.end}, hold.recalled, hold.wanted);
    if (hold.cursor != hold.lines.end)
        return hold.cursor != before;
    if (guard_ && hold.recalled == Access::write)
        guard_->restore(hold.lines, home.poisoned());
    hold.granted = true;
    if (!hold.fault)
        --unfinished_;
    if (hold.host != this_host) {
        hold.seen = !hold.fault;
        others_->grant(hold);
    } else if (hold.fault) {
        guard_->resume(*hold.fault, home.poisoned().touch(guard_->pages_of(hold.wanted)));
        hold.expiry = monotonic_now() + fault_hold;
    }
    if (hold.access != hold.recalled)
        home.reconsider(hold.lines);
    return true;
}

bool Holds::progress(HomeAgent &home) {
    if (unfinished_ == 0) [[likely]]
        return false;
    bool moved = false;
    for (auto hold = holds_.begin(); hold != holds_.end();) {
        if (!hold->granted) {
            moved |= advance(home, *hold++);
        } else if (hold->fault && hold->expiry <= monotonic_now()) {
            const Lines lines = hold->lines;
            hold = holds_.erase(hold);
            --unfinished_;
            home.reconsider(lines);
        } else {
            ++hold;
        }
    }
    return moved;
}

Time Holds::deadline() const noexcept {
    Time first = never;
    if (unfinished_ != 0)
        for (const Hold &hold : holds_)
            first = std::min(first, hold.expiry);
    return first;
}

} // namespace softhfi::cxl
