#include "prov/base/spare_buffers.hpp"

#include <criterion/criterion.h>

Test(spare_buffers, a_large_buffer_is_kept_for_the_next_of_its_size_alone) {
    softhfi::SpareBuffers spares;
    auto buffer = spares.take(32768);
    const std::byte *const first = buffer.get();
    spares.give_back(std::move(buffer), 32768);
    const auto larger = spares.take(32769);
    const auto smaller = spares.take(32767);
    const auto same = spares.take(32768);
    const auto another = spares.take(32768);
    cr_expect_eq(same.get(), first);
    for (const auto *other : {&larger, &smaller, &another})
        cr_expect(*other != nullptr && other->get() != first);
}

Test(spare_buffers, sizes_that_are_no_longer_used_make_way) {
    softhfi::SpareBuffers spares;
    const std::byte *last = nullptr;
    for (size_t size = 8192; size <= 8292; ++size) {
        auto buffer = spares.take(size);
        last = buffer.get();
        spares.give_back(std::move(buffer), size);
    }
    const auto decoy = std::make_unique<std::byte[]>(8292); // would take its place, were it freed
    cr_expect_eq(spares.take(8292).get(), last);
}
