#include "prov/base/gate.hpp"

#include <criterion/criterion.h>
#include <thread>

using namespace softhfi;

namespace {

// Notices if two ever use it at once.
struct Room final : Gate::Client {
    void use() noexcept {
        clashes += occupied.exchange(true, std::memory_order_relaxed) ? 1 : 0;
        for (int i = 0; i < 20; ++i)
            std::atomic_signal_fence(std::memory_order_seq_cst);
        occupied.store(false, std::memory_order_relaxed);
    }
    bool full_progress() noexcept override {
        use();
        return false;
    }
    void arm_wakeups() noexcept override {
        use();
        ++takeovers;
    }

    std::atomic<bool> occupied{false};
    std::atomic<unsigned> clashes{0};
    std::atomic<unsigned> takeovers{0};
};

template <Locking Mode> void contend() {
    Room room;
    Gate gate(room, Mode);
    if (gate.locking() != Mode)
        cr_skip_test("the kernel refuses membarrier");
    const std::jthread service([&](const std::stop_token &stop) {
        while (!stop.stop_requested())
            gate.progress_if_idle();
    });
    for (unsigned calls = 0; room.takeovers < 2000 || calls < 200000; ++calls) {
        if (gate.try_enter<Mode>() || gate.enter())
            room.use();
        gate.leave<Mode>();
    }
    cr_expect_eq(room.clashes.load(), 0U);
}

} // namespace

Test(gate, the_service_thread_never_meets_an_application_that_takes_no_lock, .timeout = 240) {
    contend<Locking::none>();
}

Test(gate, the_service_thread_never_meets_an_application_that_locks, .timeout = 240) {
    contend<Locking::spin>();
}
