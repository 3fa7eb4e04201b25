// Allocations that fail, at every point of an exchange.
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

// While it is active, allocations `first` to `last` fail.
struct Shortage {
    bool active = false;
    uint64_t count = 0;
    uint64_t first = 0;
    uint64_t last = 0;

    void allocate() {
        count += active ? 1 : 0;
        if (active && count >= first && count <= last)
            throw std::bad_alloc();
    }
} shortage; // NOLINT: operator new has no other way to it

// The simulated network always has memory.
class ExemptWire final : public wire::PacketWire {
public:
    explicit ExemptWire(std::unique_ptr<PacketWire> inner) : inner_(std::move(inner)) {}

    size_t send(const wire::Path &path, wire::Frames frames) noexcept override {
        const bool active = std::exchange(shortage.active, false);
        const size_t taken = inner_->send(path, frames);
        shortage.active = active;
        return taken;
    }
    bool receive(Listener &listener) noexcept override { return inner_->receive(listener); }
    [[nodiscard]] uint32_t mtu(Address to) const noexcept override { return inner_->mtu(to); }
    [[nodiscard]] size_t capacity() const noexcept override { return inner_->capacity(); }

private:
    std::unique_ptr<PacketWire> inner_;
};

// Sends numbered messages during a shortage, and receives them after it.
class ShortRun {
public:
    static constexpr size_t messages = 16;

    ShortRun(uint64_t first, uint64_t length) {
        rig_.intercept(
            [seen = 0U](Address, packet::Header &, Time &) mutable { return ++seen % 11 != 0; });
        for (size_t number = 0; number < messages; ++number) {
            data_[number] =
                patterned(std::array<size_t, 4>{4, 3000, 20000, 70000}[number % 4], number);
            rooms_[number].resize(70000);
        }
        for (size_t number = 0; number < 3; ++number)
            post();
        shortage = {true, 0, first, first + length - 1};
        for (size_t number = 0; number < messages; ++number) {
            try {
                sends_[number] = &sender_.send(receiver_, data_[number], number);
            } catch (const std::bad_alloc &) {
                sends_[number] = nullptr; // the call has failed, so it must never arrive
            }
            rig_.run_for(100us);
        }
        rig_.run_for(10ms);
        shortage.active = false;
        for (size_t left = messages; left > 0 && posted_ < messages; --left) {
            post();
            rig_.run_for(100us);
        }
        rig_.run_for(2s);
    }

    // Returns what went wrong, or null.
    const char *fault() const {
        size_t next = 0;
        bool told = false;
        for (size_t index = 0; index < posted_; ++index)
            told |= receives_[index]->error != 0;
        for (size_t index = 0; index < posted_; ++index) {
            const Outcome &received = *receives_[index];
            if (!received.succeeded())
                continue;
            const size_t number = received.entry.tag;
            if (number < next || sends_[number] == nullptr)
                return "a message came twice, out of order, or after its call had failed";
            if (!std::ranges::equal(Bytes(rooms_[index]).first(received.entry.size), data_[number]))
                return "a message has the wrong bytes";
            if (!told && any_succeeded(next, number))
                return "a message was skipped in silence";
            next = number + 1;
        }
        if (!told && any_succeeded(next, messages) && sender_.engine->take_loss() == 0 &&
            std::ranges::none_of(
                sends_, [](const Outcome *sent) { return sent != nullptr && sent->error != 0; }))
            return "the last messages were lost in silence";
        return nullptr;
    }

private:
    Node &add(uint32_t host) {
        const Address at{host, 7000};
        return rig_.nodes.emplace_back(at, std::make_unique<ExemptWire>(rig_.network.attach(at)),
                                       rig_.clock, Setup{.tuning = {.seed = host}});
    }
    void post() {
        receives_[posted_] = &receiver_.receive({rooms_[posted_].data(), rooms_[posted_].size()},
                                                {0, ~uint64_t{0}, 0});
        ++posted_;
    }
    [[nodiscard]] bool any_succeeded(size_t from, size_t to) const {
        return std::any_of(sends_.begin() + from, sends_.begin() + to, [](const Outcome *sent) {
            return sent != nullptr && sent->succeeded();
        });
    }

    std::array<Buffer, messages> data_;
    std::array<Buffer, messages> rooms_;
    std::array<const Outcome *, messages> sends_{};
    std::array<const Outcome *, messages> receives_{};
    size_t posted_ = 0;
    Rig rig_;
    Node &sender_ = add(1);
    Node &receiver_ = add(2);
};

} // namespace

// NOLINTBEGIN: the linker's --wrap chooses these names.
extern "C" void *__real__Znwm(size_t size);
extern "C" void *__real__Znam(size_t size);

extern "C" void *__wrap__Znwm(size_t size) {
    shortage.allocate();
    return __real__Znwm(size);
}

extern "C" void *__wrap__Znam(size_t size) {
    shortage.allocate();
    return __real__Znam(size);
}
// NOLINTEND

Test(no_memory, wherever_it_strikes_nothing_is_lost_in_silence, .timeout = 240) {

    cr_assert_null(ShortRun(UINT32_MAX, 1).fault());
    const uint64_t allocations = shortage.count;
    cr_assert_gt(allocations, 50U);
    for (const uint64_t length : {1U, 10U, 1000000U}) {
        for (uint64_t first = 1; first <= allocations; ++first) {
            const char *fault = ShortRun(first, length).fault();
            cr_expect_null(fault, "%d allocations from number %d: %s", int(length), int(first),
                           fault);
        }
    }
}

Test(no_memory, deep_queues_are_still_matched, .timeout = 240) {
    Rig rig;
    const Address at{1, 7000};
    Node &node = rig.nodes.emplace_back(at, std::make_unique<ExemptWire>(rig.network.attach(at)),
                                        rig.clock, Setup{});
    for (uint64_t tag = 0; tag < 20; ++tag)
        node.receive({}, {100 + tag, 0, 0});
    for (uint64_t tag = 0; tag < 20; ++tag)
        node.send(node, Buffer{}, tag);
    rig.run_for(1ms);
    psm::Inbox &inbox = node.engine->receiver.inbox(0);
    psm::Request &late = node.wanted({}, {19, 0, 0});
    const Outcome &received = Node::outcome_of(late.entry);
    // These go straight to the posted queue, so that neither queue has the table that it needs.
    for (uint64_t tag = 20; tag < 200; ++tag)
        inbox.posted(true).push(node.wanted({}, {100 + tag, 0, 0}));

    shortage = {true, 0, 1, UINT64_MAX};
    inbox.post(late);
    const psm::Request *deepest = inbox.posted(true).find(299, at.key());
    shortage.active = false;
    cr_expect(deepest != nullptr && deepest->entry.tag == 299);
    cr_expect(rig.finish({&received}));
}
