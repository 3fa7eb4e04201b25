#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace softhfi {

// Recycles objects of one type, newest first, so that the message path does not call malloc.
template <class T> class Pool {
public:
    Pool() = default;
    Pool(const Pool &) = delete;
    Pool &operator=(const Pool &) = delete;

    // Whether make() would succeed without asking for memory.
    [[nodiscard]] bool stocked() const noexcept { return free_ != nullptr; }

    void restock() {
        if (!stocked()) [[unlikely]]
            grow();
    }

    bool try_restock() noexcept {
        try {
            restock();
        } catch (const std::bad_alloc &) {
            return false;
        }
        return true;
    }

    template <class... Arguments> [[gnu::always_inline]] T &make(Arguments &&...arguments) {
#ifdef __SANITIZE_ADDRESS__ // recycling would hide leaks and late uses from the sanitizer
        restock();
        return *new (std::nothrow) T(std::forward<Arguments>(arguments)...);
#else
        restock();
        Slot *slot = std::exchange(free_, free_->next);
        return *new (slot) T(std::forward<Arguments>(arguments)...);
#endif
    }

    [[gnu::always_inline]] void destroy(T &object) noexcept {
#ifdef __SANITIZE_ADDRESS__
        delete &object;
#else
        object.~T();
        Slot *slot = new (&object) Slot; // with braces, the whole slot would be cleared
        slot->next = std::exchange(free_, slot);
#endif
    }

private:
    union Slot {
        Slot *next;
        alignas(T) std::array<std::byte, sizeof(T)> storage;
    };
    using Chunk = std::array<Slot, std::max<size_t>(16384 / sizeof(T), 1)>;

    [[gnu::cold, gnu::noinline]] void grow() {
        Chunk &chunk = *chunks_.emplace_back(std::make_unique<Chunk>());
        for (auto slot = chunk.rbegin(); slot != chunk.rend(); ++slot)
            slot->next = std::exchange(free_, &*slot);
    }

    Slot *free_ = nullptr;
    std::vector<std::unique_ptr<Chunk>> chunks_;
};

} // namespace softhfi
