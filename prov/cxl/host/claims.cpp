#include "prov/cxl/host/claims.hpp"

#include "prov/base/log.hpp"

namespace softhfi::cxl {
namespace {

// How long a page stays with the host after a fault, so that the thread can make its access.
constexpr Time fault_hold = std::chrono::microseconds(50);
constexpr uint64_t longest_streak = 256; // pages

} // namespace

Lines Claims::Streak::extend(Lines page, uint64_t limit, auto &&joins) {
    const uint64_t step = page.end - page.first;
    pages_ = page.first == end_ ? std::min(2 * pages_, longest_streak) : 1;
    limit = std::min(limit, page.first + pages_ * step);
    for (end_ = page.end; end_ < limit && joins(Lines{end_, end_ + step});)
        end_ += step;
    return {page.first, end_};
}

[[gnu::noinline]] bool Claims::claimed(uint64_t line, Access against) const noexcept {
    return std::ranges::any_of(claims_, [&](const Claim &claim) {
        const Access held = claim.granted ? claim.access : claim.recalled;
        return claim.lines.holds(line) && (held == Access::write || against == Access::write);
    });
}

// The kernel may refuse: it will not unmap a page that the application has locked, for one.
[[gnu::noinline]] bool Claims::expose(uint64_t line, Access access) noexcept {
    const Lines own = guard_->pages_of({line, line + 1});
    const Lines streak = exposing_.extend(own, guard_->lines(), [&](Lines page) {
        return guard_->exposure(page.first) < access && !claimed(page.first, Access::write);
    });
    for (Lines pages = streak;; pages = own) { // the fault may lie in a neighbour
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

Claims::Admission Claims::admit(uint64_t line, Access access) {
    const bool exposed = !guard_ || line >= guard_->lines() || guard_->exposure(line) >= access;
    if (exposed && claims_.empty()) [[likely]]
        return Admission::granted;
    if (claimed(line, access))
        return Admission::delayed;
    return exposed || expose(line, access) ? Admission::granted : Admission::refused;
}

Claims::Claim &Claims::acquire(Lines wanted, Access access) {
    Claim claim{wanted, access, wanted, access};
    if (guard_) {
        // An unmapped page can be mapped again only as writable, so then sharers must go too.
        claim.lines = guard_->pages_of(wanted);
        for (uint64_t line = claim.lines.first; line < claim.lines.end;
             line += guard_->page_lines())
            if (guard_->exposure(line) == Access::write)
                claim.recalled = Access::write;
    }
    claim.cursor = claim.lines.first;
    claims_.push_back(claim);
    ++unfinished_;
    return claims_.back();
}

bool Claims::release(HomeAgent &home, Lines wanted, Access access) {
    const auto found = std::ranges::find_if(claims_, [&](const Claim &claim) {
        return claim.wanted == wanted && claim.access == access && claim.seen;
    });
    if (found == claims_.end())
        return false;
    const Lines lines = found->lines;
    claims_.erase(found);
    home.reconsider(lines);
    return true;
}

void Claims::take_faults(const HomeAgent &home) {
    while (const std::optional<PageGuard::Fault> fault = guard_->next_fault()) {
        const Lines wanted = Lines::covering(fault->offset, 1);
        const Lines pages =
            faulting_.extend(guard_->pages_of(wanted), guard_->lines(), [&](Lines page) {
                return guard_->exposure(page.first) != Access::none && home.unused(page);
            });
        claims_.push_back({wanted, Access::write, pages, Access::write, pages.first, false, fault});
        ++unfinished_;
        ++faults_;
    }
}

bool Claims::advance(HomeAgent &home, Claim &claim) {
    const uint64_t before = claim.cursor;
    claim.cursor = home.recall({before, claim.lines.end}, claim.recalled, claim.wanted);
    if (claim.cursor != claim.lines.end)
        return claim.cursor != before;
    if (guard_ && claim.recalled == Access::write)
        guard_->restore(claim.lines);
    claim.granted = true;
    if (claim.fault) {
        guard_->resume(*claim.fault);
        claim.expiry = monotonic_now() + fault_hold;
    } else {
        --unfinished_;
    }
    if (claim.access != claim.recalled)
        home.reconsider(claim.lines);
    return true;
}

bool Claims::progress(HomeAgent &home) {
    if (unfinished_ == 0) [[likely]]
        return false;
    bool moved = false;
    for (auto claim = claims_.begin(); claim != claims_.end();) {
        if (!claim->granted) {
            moved |= advance(home, *claim++);
        } else if (claim->fault && claim->expiry <= monotonic_now()) {
            const Lines lines = claim->lines;
            claim = claims_.erase(claim);
            --unfinished_;
            home.reconsider(lines);
        } else {
            ++claim;
        }
    }
    return moved;
}

Time Claims::deadline() const noexcept {
    Time first = never;
    if (unfinished_ != 0)
        for (const Claim &claim : claims_)
            first = std::min(first, claim.expiry);
    return first;
}

} // namespace softhfi::cxl
