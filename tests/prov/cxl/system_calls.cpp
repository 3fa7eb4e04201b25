// System calls on a region's guarded pages, with and without the right to handle kernel faults.
#include "prov/cxl/host/attached_region.hpp"
#include "tests/prov/cxl/fixture.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

// Root is an ordinary user while this exists.
class Unprivileged {
public:
    Unprivileged() : was_root_((need_faults(), geteuid() == 0 && seteuid(nobody) == 0)) {}
    Unprivileged(const Unprivileged &) = delete;
    Unprivileged &operator=(const Unprivileged &) = delete;
    ~Unprivileged() {
        cr_expect(!was_root_ || (seteuid(0) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0));
    }

private:
    static constexpr uid_t nobody = 65534;
    bool was_root_;
};

std::unique_ptr<Region> unprivileged_region(size_t size) {
    const Unprivileged user;
    return std::make_unique<Region>(size, Region::Mode::faults);
}

// Whether the kernel can read all of the bytes, and then write them.
bool kernel_copies(MutableBytes bytes) {
    const Descriptor file(memfd_create("test", 0));
    return pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes) &&
           pread(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes);
}

} // namespace

TestSuite(system_calls, .timeout = 120);

Test(system_calls, work_on_what_is_acquired_or_pinned) {
    const auto made = unprivileged_region(2 * test_page);
    Region &region = *made;
    TestDevice card(region);
    const Descriptor file(memfd_create("test", 0));
    uint64_t *const owned = &word_in(region, 0);
    uint64_t *const shared = &word_in(region, test_page);
    card.store(0, 41);
    card.load(test_page);
    cr_expect_eq(pwrite(file.get(), owned, 8, 0), region.handles_kernel_faults() ? 8 : -1);

    region.acquire(owned, 8, Access::read);
    cr_expect_eq(pwrite(file.get(), owned, 8, 0), 8);
    cr_expect_eq(card.load(0), 41, "devices go on reading");
    cr_expect_eq(pwrite(file.get(), owned, 8, 0), 8);
    region.release(owned, 8, Access::read);

    pin(shared, 2 * test_page, true); // it reaches past the region's end
    cr_expect_eq(pread(file.get(), shared, 8, 0), 8);
    unpin(shared, 2 * test_page, true);
    cr_expect_eq(card.load(test_page), 41);
}

Test(system_calls, work_everywhere_once_the_port_is_closed) {
    const auto region = unprivileged_region(40 * test_page);
    TestDevice card(*region);
    std::vector<std::byte> bytes(20 * test_page);
    device_call(softhfi_device_load(card, SOFTHFI_TARGET_STREAMED, 0, bytes.data(), bytes.size()));
    card.load(0);
    card.store(test_page, 7);
    card.store(39 * test_page, 8, SOFTHFI_TARGET_STREAMED);
    region->close_port(*card.port);
    cr_assert(kernel_copies(region->bytes()));
    cr_expect(word_in(*region, test_page) == 7 && word_in(*region, 39 * test_page) == 8);
}

Test(system_calls, a_page_that_another_device_holds_stays_coherent_after_a_close) {
    const auto region = unprivileged_region(3 * test_page);
    TestDevice staying(*region);
    TestDevice leaving(*region);
    staying.store(0, 1);
    staying.load(test_page);
    for (const uint64_t offset : {size_t{64}, test_page + 64, 2 * test_page})
        leaving.store(offset, 2);
    region->close_port(*leaving.port);
    cr_expect(kernel_copies(region->bytes().last(test_page)));
    cr_expect_eq(std::atomic_ref(word_in(*region, 0)).load(), 1);
    std::atomic_ref(word_in(*region, test_page)) = 3;
    cr_expect_eq(staying.load(test_page), 3);
}

Test(system_calls, work_in_every_host_on_pages_that_another_touched_first) {
    constexpr size_t part = size_t{2} << 20;
    const Unprivileged user;
    Region region(3 * part, Region::Mode::faults);
    TestDevice card(region);
    card.store(0, 1); // The region is shared only after this.
    AttachedRegion other(region.handle());
    card.store(part, 2);
    for (uint64_t first = 0; first < 3 * part; first += part) {
        const auto pages = [&](const RegionView &host, uint64_t index) {
            return host.bytes().subspan(first + index * test_page, test_page);
        };
        std::ranges::fill(pages(other, 1), std::byte{1});
        std::ranges::fill(pages(region, 2), std::byte{2});
        cr_expect(kernel_copies(pages(region, 1)) && kernel_copies(pages(other, 2)));
    }
    other.acquire(&word_in(other, part), 8, Access::write);
    cr_expect(kernel_copies(other.bytes().subspan(part, 8)));
    other.release(&word_in(other, part), 8, Access::write);
    cr_expect(word_in(other, 0) == 1 && word_in(region, part) == 2);
}

Test(system_calls, work_in_every_host_as_soon_as_the_port_is_closed) {
    const Unprivileged user;
    Region region(3 * test_page, Region::Mode::faults);
    AttachedRegion other(region.handle());
    for (uint64_t round = 1; round <= 20; ++round) {
        TestDevice card(region);
        card.load(0);
        card.store(test_page, round);
        region.close_port(*card.port);
        cr_assert(kernel_copies(other.bytes()));
        cr_assert_eq(word_in(other, test_page), round);
    }
}

Test(system_calls, are_coherent_like_any_access_where_kernel_faults_are_handled) {
    need_faults();
    Region region(3 * test_page, Region::Mode::faults);
    if (!region.handles_kernel_faults())
        cr_skip_test("this system forbids userfaultfd for the kernel's faults");
    TestDevice card(region);
    const Descriptor file(memfd_create("test", 0));
    card.store(0, 41);
    card.load(test_page);
    cr_expect_eq(pwrite(file.get(), &word_in(region, 0), 8, 0), 8);
    cr_expect_eq(pread(file.get(), &word_in(region, test_page), 8, 0), 8);
    cr_expect_eq(card.load(test_page), 41);

    // Linux may unmap a page by itself. The home agent must not then wait for its own fault.
    word_in(region, 2 * test_page) = 5;
    cr_assert_eq(madvise(&word_in(region, 2 * test_page), test_page, MADV_DONTNEED), 0);
    cr_expect_eq(card.load(2 * test_page), 5);
    cr_expect(kernel_copies(region.bytes()));
}
