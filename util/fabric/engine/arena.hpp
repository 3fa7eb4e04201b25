#pragma once

#include <memory>
#include <memory_resource>
#include <sys/mman.h>

namespace softhfi::fabric {

// Memory for objects that last as long as their model. Events touch it at random, so it asks for
// huge pages, which the TLB can hold all at once.
class Arena {
public:
    struct Destroy {
        void operator()(auto *object) const noexcept { std::destroy_at(object); }
    };
    template <class T> using Own = std::unique_ptr<T, Destroy>;

    template <class T, class... Arguments> Own<T> make(Arguments &&...arguments) {
        return Own<T>(new (memory_.allocate(sizeof(T), alignof(T)))
                          T(std::forward<Arguments>(arguments)...));
    }
    std::pmr::memory_resource *resource() noexcept { return &memory_; }

private:
    static constexpr size_t page_bytes = 2 << 20;

    class HugePages final : public std::pmr::memory_resource {
        void *do_allocate(size_t size, size_t /*alignment*/) override {
            void *const block = ::operator new(size, std::align_val_t{page_bytes});
            madvise(block, size, MADV_HUGEPAGE); // small pages will do if it fails
            return block;
        }
        void do_deallocate(void *block, size_t /*size*/, size_t /*alignment*/) override {
            ::operator delete(block, std::align_val_t{page_bytes});
        }
        [[nodiscard]] bool do_is_equal(const memory_resource &other) const noexcept override {
            return this == &other;
        }
    };

    HugePages pages_;
    std::pmr::monotonic_buffer_resource memory_{page_bytes, &pages_};
};

} // namespace softhfi::fabric
