// Allocations that fail, at every point of an exchange.
#include "tests/prov/psm/rig.hpp"
#include "tests/prov/psm/shortage.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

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
    Node &sender_ = rig_.add();
    Node &receiver_ = rig_.add();
};

} // namespace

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
    Node &node = rig.add();
    for (uint64_t tag = 0; tag < 20; ++tag)
        node.receive({}, {100 + tag, 0, 0});
    for (uint64_t tag = 0; tag < 20; ++tag)
        node.send(node, Buffer{}, tag);
    rig.run_for(1ms);
    psm::Matcher &matcher = node.engine->receiver.matcher(0);
    psm::Request &late = node.wanted({}, {19, 0, 0});
    const Outcome &received = Node::outcome_of(late.entry);
    // These go straight to the posted queue, so that neither queue has the table that it needs.
    for (uint64_t tag = 20; tag < 200; ++tag)
        matcher.posted(true).push(node.wanted({}, {100 + tag, 0, 0}));

    shortage = {true, 0, 1, UINT64_MAX};
    matcher.post(late);
    const psm::Request *deepest = matcher.posted(true).find(299, node.address.key());
    shortage.active = false;
    cr_expect(deepest != nullptr && deepest->entry.tag == 299);
    cr_expect(rig.finish({&received}));
}
