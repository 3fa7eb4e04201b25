#include "util/fabric/driver/send_queues.hpp"

#include <criterion/criterion.h>

namespace softhfi::fabric::test {
namespace {

using packet::Opcode;

// A packet is one letter.
struct Queues {
    void push(Opcode opcode, uint16_t port, char letter, Ticks ready = {}) {
        packet::Header header{};
        header.set_opcode(opcode);
        header.set<packet::kdeth::TidControl>(opcode == Opcode::expected ? 1 : 0);
        queues.push(header, {ready, {1, port}, {static_cast<std::byte>(letter)}});
    }
    std::string leaving_by(Ticks now) {
        std::string letters;
        for (; !queues.empty() && queues.next(now).ready <= now; queues.pop())
            letters += static_cast<char>(queues.next(now).bytes.front());
        return letters;
    }

    SendQueues queues;
};

} // namespace

Test(send_queues, written_packets_go_first_and_peers_take_turns) {
    Queues sender;
    for (const char letter : {'a', 'b', 'c'})
        sender.push(Opcode::expected, 1, letter);
    for (const char letter : {'x', 'y'})
        sender.push(Opcode::expected, 2, letter);
    sender.push(Opcode::tiny, 1, '1');
    sender.push(Opcode::cts, 2, '2');
    cr_expect(sender.leaving_by({}) == "12axbyc");
}

Test(send_queues, a_packet_that_is_not_ready_holds_up_only_its_own_queue) {
    Queues sender;
    sender.push(Opcode::eager, 1, '1', 3us);
    sender.push(Opcode::eager_data, 1, '2');
    sender.push(Opcode::expected, 1, 'a', 2us);
    sender.push(Opcode::expected, 2, 'x');
    cr_expect(sender.leaving_by(1us) == "x");
    cr_expect(sender.queues.next(1us).ready == 2us);
    cr_expect(sender.leaving_by(3us) == "12a");
}

Test(send_queues, a_notice_follows_the_expected_packets_that_were_queued_for_its_peer) {
    Queues sender;
    for (const char letter : {'a', 'b'})
        sender.push(Opcode::expected, 1, letter);
    sender.push(Opcode::notice, 1, '1');
    sender.push(Opcode::tiny, 1, '2');
    sender.push(Opcode::expected, 1, 'c');
    cr_expect(sender.leaving_by({}) == "ab12c");
}

} // namespace softhfi::fabric::test
