// Both matched queues, against a plain list that is searched from the front.
#include "prov/psm/posted_queue.hpp"
#include "prov/psm/unexpected_queue.hpp"
#include "tests/prov/psm/recording_keeper.hpp"

#include <criterion/criterion.h>
#include <random>

using namespace softhfi;
using namespace softhfi::psm;

namespace {

Pattern some_pattern(std::mt19937_64 &random) {
    const std::array<uint64_t, 6> masks{0, 0, 0, 1, 0x30, random() % 50 == 0 ? ~uint64_t{0} : 6};
    return {random() % 200, masks[random() % masks.size()], random() % 4};
}

// Queues grow and drain in waves, so that hashing starts, grows and stops.
bool growing(unsigned step, std::mt19937_64 &random) {
    return random() % 10 < (step / 2500 % 2 == 0 ? 7U : 1U);
}

} // namespace

Test(posted_queue, a_message_finds_the_oldest_receive_that_it_matches) {
    std::mt19937_64 random(1);
    PostedQueue queue;
    std::list<Request> model;
    size_t found_deep = 0;
    size_t deepest = 0;
    for (unsigned step = 0; step < 20000; ++step) {
        const Pattern pattern = some_pattern(random);
        if (growing(step, random)) {
            Request &request = model.emplace_back(Completion{.tag = pattern.tag}, nullptr, 0U);
            request.ignore = pattern.ignore;
            request.peer = pattern.source;
            queue.push(request);
            deepest = std::max(deepest, model.size());
            continue;
        }
        const uint64_t source = 1 + random() % 3;
        const auto oldest = std::ranges::find_if(model, [&](const Request &each) {
            return Pattern{each.entry.tag, each.ignore, each.peer}.matches(pattern.tag, source);
        });
        if (const Request *quick = queue.find_quickly(pattern.tag, source)) {
            cr_assert(oldest != model.end() && quick == &*oldest, "at step %u", step);
            found_deep += std::distance(model.begin(), oldest) > 100 ? 1 : 0;
        }
        cr_assert_eq(queue.find(pattern.tag, source), oldest == model.end() ? nullptr : &*oldest,
                     "at step %u", step);
        if (oldest != model.end()) {
            queue.remove(*oldest);
            model.erase(oldest);
        }
    }
    cr_expect_gt(deepest, 500U);
    cr_expect_gt(found_deep, 100U);
}

Test(unexpected_queue, a_receive_finds_the_oldest_message_that_it_matches) {
    std::mt19937_64 random(2);
    Peer peer({}, {});
    test::RecordingKeeper nobody;
    UnexpectedQueue queue;
    std::list<Message> model;
    size_t deepest = 0;
    for (unsigned step = 0; step < 20000; ++step) {
        const Pattern pattern = some_pattern(random);
        if (growing(step, random)) {
            queue.push(model.emplace_back(Envelope{pattern.tag, 1 + random() % 3}, peer, nobody,
                                          uint8_t{0}));
            deepest = std::max(deepest, model.size());
            continue;
        }
        const auto oldest = std::ranges::find_if(model, [&](const Message &each) {
            return pattern.matches(each.envelope.tag, each.envelope.source);
        });
        cr_assert_eq(queue.find(pattern), oldest == model.end() ? nullptr : &*oldest, "at step %u",
                     step);
        if (oldest != model.end()) {
            queue.remove(*oldest);
            model.erase(oldest);
        }
    }
    cr_expect_gt(deepest, 500U);
}
