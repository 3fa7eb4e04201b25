#include "prov/cxl/host/holds.hpp"

#include "prov/base/log.hpp"

namespace softhfi::cxl {
namespace {

// How long a page stays with the host after a fault, so that the thread can make its access.
constexpr Time fault_hold = std::chrono::microseconds(50);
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
        return hold.lines.contains(line) && (excluded == Access::write || against == Access::write);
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
    if (exposed && holds_.empty()) [[likely]]
        return Admission::granted;
    if (is_held(line, access))
        return Admission::delayed;
    return exposed || expose(line, access) ? Admission::granted : Admission::refused;
}

Holds::Hold &Holds::acquire(Lines wanted, Access access) {
    Hold hold{wanted, access, wanted, access};
    if (guard_) {
        // An unmapped page can be mapped again only as writable, so then sharers must go too.
        hold.lines = guard_->pages_of(wanted);
        for (uint64_t line = hold.lines.first; line < hold.lines.end; line += guard_->page_lines())
            if (guard_->exposure(line) == Access::write)
                hold.recalled = Access::write;
    }
    hold.cursor = hold.lines.first;
    holds_.push_back(hold);
    ++unfinished_;
    return holds_.back();
}

bool Holds::release(HomeAgent &home, Lines wanted, Access access) {
    const auto found = std::ranges::find_if(holds_, [&](const Hold &hold) {
        return hold.wanted == wanted && hold.access == access && hold.seen;
    });
    if (found == holds_.end())
        return false;
    const Lines lines = found->lines;
    holds_.erase(found);
    home.reconsider(lines);
    return true;
}

void Holds::take_faults(const HomeAgent &home) {
    while (const std::optional<PageGuard::Fault> fault = guard_->next_fault()) {
        const Lines wanted = Lines::covering(fault->offset, 1);
        const Lines pages =
            faulting_.extend(guard_->pages_of(wanted), guard_->lines(), [&](Lines page) {
                return guard_->exposure(page.first) != Access::none && home.unused(page);
            });
        holds_.push_back({wanted, Access::write, pages, Access::write, pages.first, false, fault});
        ++unfinished_;
        ++faults_;
    }
}

bool Holds::advance(HomeAgent &home, Hold &hold) {
    const uint64_t before = hold.cursor;
    hold.cursor = home.recall({before, hold.lines.end}, hold.recalled, hold.wanted);
    if (hold.cursor != hold.lines.end)
        return hold.cursor != before;
    if (guard_ && hold.recalled == Access::write)
        guard_->restore(hold.lines, home);
    hold.granted = true;
    if (hold.fault) {
        guard_->resume(*hold.fault, home);
        hold.expiry = monotonic_now() + fault_hold;
    } else {
        --unfinished_;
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
