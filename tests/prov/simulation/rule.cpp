#include "tests/prov/simulation/rule.hpp"

#include <algorithm>

namespace softhfi::test {
namespace {

using Life = Application::Life;
using Operation = Application::Operation;
using Sends = std::deque<Operation>;

struct Pair {
    const Application &sender;
    const Application &receiver;
    const Sends &sends = sender.peers.at(receiver.rank).sends;

    void require(bool condition, const char *otherwise) const {
        if (!condition)
            throw std::runtime_error("from " + std::to_string(sender.rank) + " to " +
                                     std::to_string(receiver.rank) + ", " + otherwise);
    }

    [[nodiscard]] bool is_ours(const Application::Receive &receive) const {
        return receive.outcome == Application::Outcome::succeeded && receive.source == sender.rank;
    }
    // The number of the first message after the last that was received.
    [[nodiscard]] size_t next_number() const {
        size_t next = 0;
        for (const Application::Receive &receive : receiver.receives)
            next = is_ours(receive) ? receive.number + 1 : next;
        return next;
    }
    [[nodiscard]] bool any_succeeded(size_t first, size_t end) const {
        return std::any_of(sends.begin() + first, sends.begin() + end, [](const Operation &send) {
            return send.outcome == Application::Outcome::succeeded;
        });
    }
    [[nodiscard]] bool lacks_messages() const { return any_succeeded(next_number(), sends.size()); }
    [[nodiscard]] bool lacks_write() const {
        return receiver.written.at(sender.rank) != sender.peers.at(receiver.rank).last_write;
    }

    // An error tells of a loss only if it came after the sending of a message that did arrive.
    [[nodiscard]] Time start_of_gap(size_t first_lost) const {
        return first_lost == 0 ? Time{} : sends[first_lost - 1].started_at;
    }
    static bool had_error(const Application &who, const Application &about, Time from, Time to) {
        return std::ranges::any_of(who.peers.at(about.rank).errors,
                                   [&](Time at) { return from <= at && at <= to; });
    }
};

} // namespace

void check_order(const Application &sender, const Application &receiver) {
    const Pair pair{sender, receiver};
    size_t next = 0;
    for (const Application::Receive &receive : receiver.receives) {
        if (!pair.is_ours(receive))
            continue;
        pair.require(receive.number >= next && receive.number < pair.sends.size(),
                     "a message came twice or out of order");
        const Operation &send = pair.sends[receive.number];
        pair.require(send.outcome != Application::Outcome::refused,
                     "a message came although its call had failed");
        pair.require(receive.intact && receive.size == send.size, "a message has the wrong bytes");
        if (pair.any_succeeded(next, receive.number)) {
            const Time from = pair.start_of_gap(next);
            pair.require(Pair::had_error(receiver, sender, from, receive.ended_at),
                         "a message passed a lost one, and the receiver had no error");
            pair.require(Pair::had_error(sender, receiver, from, Time::max()) ||
                             sender.life == Life::killed || sender.life == Life::exited,
                         "a message passed a lost one, and the sender had no error");
        }
        next = receive.number + 1;
    }
}

bool has_everything(const Application &sender, const Application &receiver) {
    const Pair pair{sender, receiver};
    return !pair.lacks_messages() && !pair.lacks_write();
}

// A receive from any source cannot always be told, since the receiver may never have heard of the
// sender.
void check_receiver(const Application &sender, const Application &receiver, bool undisturbed) {
    const Pair pair{sender, receiver};
    const auto count = [&](Application::Outcome outcome) {
        return std::ranges::count(pair.sends, outcome, &Operation::outcome);
    };
    if (sender.life == Life::running) {
        pair.require(count(Application::Outcome::pending) == 0, "a send never ended");
        pair.require(!undisturbed || count(Application::Outcome::failed) == 0,
                     "a send failed for no good reason");
    }
    pair.require(!undisturbed || !pair.lacks_messages(), "a message was lost for no good reason");
    // An exit cancels a write that is queued behind a send from the application's own buffer.
    const bool cancelled = sender.life == Life::exited && count(Application::Outcome::pending) > 0;
    pair.require(!undisturbed || cancelled || !pair.lacks_write(),
                 "a write was lost for no good reason");
    if (receiver.directed && pair.lacks_messages())
        pair.require(
            Pair::had_error(receiver, sender, pair.start_of_gap(pair.next_number()), Time::max()),
            "the last messages were lost, and the receiver had no error");
}

// Within a host a sender may have left before its messages are lost. The receiver is then told.
void check_sender(const Application &sender, const Application &receiver) {
    const Pair pair{sender, receiver};
    if (sender.life != Life::closed || sender.close_failed || has_everything(sender, receiver))
        return;
    const Time from = pair.lacks_messages() ? pair.start_of_gap(pair.next_number()) : Time{};
    const bool local = sender.process.address.host == receiver.process.address.host;
    pair.require(Pair::had_error(sender, receiver, from, Time::max()) ||
                     (local && Pair::had_error(receiver, sender, from, Time::max())),
                 "the last messages or writes were lost, and the sender had no error");
}

} // namespace softhfi::test
