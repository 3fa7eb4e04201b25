#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

// How virtual lanes share a link: the sender's account of the receiver's buffer, and its arbiter.
namespace softhfi::fabric {

constexpr unsigned vl_count = 32; // also of SLs and of SCs
constexpr uint8_t management_vl = 15;
constexpr uint8_t management_sc = 15;

// The SC or VL at this index among those that carry data. Number 15 is for management.
constexpr uint8_t skip_management(size_t index) noexcept {
    return static_cast<uint8_t>(index < management_vl ? index : index + 1);
}

template <class T> using PerVl = std::array<T, vl_count>;
using VlSet = uint32_t;

constexpr VlSet only(unsigned vl) noexcept {
    return VlSet{1} << vl;
}

inline void for_each_vl(VlSet set, auto &&visit) {
    for (; set != 0; set &= set - 1)
        visit(static_cast<uint8_t>(std::countr_zero(set)));
}

constexpr PerVl<uint8_t> identity_map = [] {
    PerVl<uint8_t> map{};
    for (uint8_t index = 0; index < vl_count; ++index)
        map[index] = index;
    return map;
}();

// A VL's part of a receive buffer, in credits. Space that is dedicated to no VL is shared.
struct BufferShare {
    uint16_t dedicated = 0;
    uint16_t shared = 0; // the most that this VL may borrow
};
using BufferControl = PerVl<BufferShare>;

constexpr uint16_t management_credits = 32; // one packet of 2048 bytes

class Credits {
public:
    explicit Credits(uint32_t pool) noexcept : pool_(pool) {
        BufferControl at_power_on{};
        at_power_on[management_vl].dedicated = management_credits;
        allocate(at_power_on);
    }

    // This is safe under load: what a VL holds beyond its new share counts as borrowed until its
    // packets have left.
    void allocate(const BufferControl &control) noexcept {
        shared_ = pool_;
        borrowed_ = 0;
        for (unsigned vl = 0; vl < vl_count; ++vl) {
            accounts_[vl].share = control[vl];
            shared_ -= std::min<uint32_t>(shared_, control[vl].dedicated);
            borrowed_ += accounts_[vl].excess(0);
        }
    }

    [[nodiscard]] bool cover(unsigned vl, uint32_t count) const noexcept {
        const Account &account = accounts_[vl];
        const uint32_t excess = account.excess(count);
        return used_ + count <= pool_ &&
               (excess == 0 || (excess <= account.share.shared &&
                                borrowed_ + excess - account.excess(0) <= shared_));
    }

    [[nodiscard]] uint32_t used(unsigned vl) const noexcept { return accounts_[vl].used; }
    void spend(unsigned vl, uint32_t count) noexcept { set_used(vl, accounts_[vl].used + count); }
    void regain(unsigned vl, uint32_t count) noexcept {
        set_used(vl, accounts_[vl].used - std::min(count, accounts_[vl].used));
    }
    void regain_all() noexcept {
        for (unsigned vl = 0; vl < vl_count; ++vl)
            set_used(vl, 0);
    }

private:
    struct Account {
        BufferShare share;
        uint32_t used = 0;

        [[nodiscard]] uint32_t excess(uint32_t more) const noexcept {
            return used + more - std::min<uint32_t>(used + more, share.dedicated);
        }
    };

    void set_used(unsigned vl, uint32_t used) noexcept {
        Account &account = accounts_[vl];
        used_ += used - account.used;
        borrowed_ -= account.excess(0);
        account.used = used;
        borrowed_ += account.excess(0);
    }

    uint32_t pool_;
    uint32_t shared_ = 0;
    uint32_t used_ = 0;
    uint32_t borrowed_ = 0;
    PerVl<Account> accounts_{};
};

// What the fabric manager tells a port about its VLs.
struct VlTables {
    VlSet high_priority = 0;
    VlSet preempting = 0;           // these may interrupt the other data VLs
    uint32_t marking_threshold = 0; // in credits queued for one VL; 0 sets no FECN
    PerVl<uint8_t> sc_to_vl = identity_map;
    PerVl<uint16_t> weight{};
};

// Management goes first, then high priority up to a limit, then the rest. Within a priority, bytes
// are shared by weight, whatever the sizes of the packets.
class Arbiter {
public:
    static constexpr uint32_t high_limit = 16 * 4096 / 64; // credits sent while low priority waits

    [[nodiscard]] uint8_t choose(VlSet ready, const VlTables &tables) const noexcept {
        if (std::has_single_bit(ready))
            return static_cast<uint8_t>(std::countr_zero(ready));
        if ((ready & only(management_vl)) != 0)
            return management_vl;
        const VlSet high = ready & tables.high_priority;
        const VlSet low = ready & ~high;
        const VlSet contenders = low == 0 || (high != 0 && high_run_ < high_limit) ? high : low;
        auto best = static_cast<uint8_t>(std::countr_zero(contenders));
        for_each_vl(contenders,
                    [&](uint8_t vl) { best = served_[vl] < served_[best] ? vl : best; });
        return best;
    }

    void charge(unsigned vl, uint32_t credits, VlSet ready, const VlTables &tables) noexcept {
        if (vl == management_vl || ready == only(vl))
            return;
        const bool high = (tables.high_priority & only(vl)) != 0;
        high_run_ = high ? high_run_ + credits : 0;
        // A VL that has been idle starts from the current round, so it cannot save up a share.
        uint64_t &round = high ? high_round_ : low_round_;
        round = std::max(round, served_[vl]);
        served_[vl] = round + (uint64_t{credits} << 16) / std::max<uint16_t>(tables.weight[vl], 1);
    }

private:
    uint32_t high_run_ = 0;
    uint64_t high_round_ = 0;
    uint64_t low_round_ = 0;
    PerVl<uint64_t> served_{}; // credits over weight
};

} // namespace softhfi::fabric
