// The thread that takes a process's turns while its program is busy elsewhere.
#include "prov/base/error.hpp"
#include "prov/base/signals_blocked.hpp"
#include "prov/wire/fabric/timekeeper.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <thread>

namespace softhfi::wire {

Timekeeper::Sleeper::Sleeper(std::function<bool()> is_woken) noexcept
    : Hook{}, woken(std::move(is_woken)) {
    Timekeeper &keeper = of_process();
    {
        const Lock held(keeper);
        keeper.sleepers_.push_back(*this);
    }
    eventfd_write(keeper.doorbell_.get(), 1);
}

Timekeeper::Sleeper::~Sleeper() {
    const Lock held(of_process());
    List<Sleeper>::remove(*this);
}

// The thread ends when the driver closes the bell, as it does once the link has gone.
void Timekeeper::start_stand_in() try {
    if (!doorbell_)
        doorbell_ = Descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
    const SignalsBlocked blocked;
    std::thread thread(
        [this, bell = link_->take_bell(), link = link_.get()] { answer_bells(bell, link); });
    pthread_setname_np(thread.native_handle(), "softhfi-clock");
    thread.detach();
} catch (const std::system_error &error) {
    throw Error(error.code().value(), std::string("starting a thread: ") + error.what());
}

void Timekeeper::answer_bells(const Descriptor &bell, const DriverLink *link) noexcept {
    using Kind = packet::Bell::Kind;
    for (;;) {
        std::array<pollfd, 2> watched{{{bell.get(), POLLIN, 0}, {doorbell_.get(), POLLIN, 0}}};
        poll(watched.data(), watched.size(), -1);
        eventfd_t ignored = 0;
        eventfd_read(doorbell_.get(), &ignored);
        packet::Bell rung{};
        if (watched[0].revents != 0 && recv(bell.get(), &rung, sizeof rung, 0) <= 0)
            break;
        // If the program has the lock, it is taking its own turns. The driver rings again if not.
        if (!try_lock())
            continue;
        if (link_.get() == link && live() && strand_ != nullptr) {
            const bool current = rung.turn == turn_;
            if (current && strand_->call == nullptr) {
                lap(*strand_);
                if (strand_->time > now_)
                    sleep_until(strand_->time);
            }
            if (!sleepers_.empty() || (current && rung.kind == Kind::go_away))
                stay_away();
            hand_in();
        }
        unlock();
    }
    const Lock held(*this);
    if (link_.get() != link)
        return;
    link_->end();
    make_progress(); // which fails what the program may be asleep for
}

void Timekeeper::stay_away() noexcept {
    const auto any_woken = [&] {
        bool found = std::exchange(adapter_woke_program_, false);
        for (const Sleeper &sleeper : sleepers_)
            found |= sleeper.woken();
        return found;
    };
    const packet::Spent before = spent_;
    const Ticks left = now_;
    talked_ = true;
    if (!sleepers_.empty())
        make_progress();
    // It answers at once. Its timers and its peers' would otherwise run the model on for no reason.
    for (bool back = false; !back && !any_woken() && now_ < wait_limit_;) {
        packet::Wait request = wait_for_event(Stance::away);
        request.glance = wait_limit_;
        request.declared = !sleepers_.empty();
        back = wait(request) == packet::Resume::interrupted;
        if (!back || !live())
            make_progress();
    }
    spent_ = before;
    constexpr Ticks longest_unnoted = std::chrono::microseconds(250); // the ACKs that were due
    if (now_ - left > longest_unnoted && now_ < wait_limit_ && phase_ == Phase::program)
        note(packet::Caveat::outside);
    // In a prediction the model has waited while the program computed its way back to us.
    if (link_->welcome().predicting)
        strand_->time = std::max(strand_->time, left) + (now_ - left);
}

} // namespace softhfi::wire
