// Peers that are late, gone, or busy with something else.
#include "tests/prov/clients/rules/side.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace softhfi::rules {
namespace {

constexpr Options impatient{.timeout = 12, .retry_cnt = 1}; // 17 ms, twice

// A side in a process of its own, connected to one here. It runs `body`, and stays until it is
// killed, so this process hears of a failure there only by what does not arrive.
class Child {
public:
    Child(const Side &parent, const std::function<void(Side &, const Card &)> &body) {
        std::array<int, 2> ends{};
        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0, "a socket pair");
        const Card parents = parent.card();
        std::fflush(stdout);
        require((pid_ = fork()) >= 0, "a process");
        if (pid_ == 0)
            serve(parent.options, parents, ends[1], body);
        close(ends[1]);
        const bool has_card = read(ends[0], &card, sizeof card) == sizeof card;
        close(ends[0]);
        require(has_card, "the child's card");
        parent.connect(card);
    }
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() { end(); }

    void end() {
        if (pid_ > 0 && kill(pid_, SIGKILL) == 0)
            waitpid(std::exchange(pid_, 0), nullptr, 0);
    }

    void signal(int number) const { require(kill(pid_, number) == 0, "the child"); }

    void await_exit() {
        int status = 0;
        wait_until([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, "the child to exit");
        pid_ = 0;
        expect_eq(status, 0);
    }

    Card card{};

private:
    [[noreturn]] static void serve(const Options &options, const Card &parent, int socket,
                                   const std::function<void(Side &, const Card &)> &body) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        try {
            Side side(options);
            side.connect(parent);
            const Card own_card = side.card();
            require(write(socket, &own_card, sizeof own_card) > 0, "the parent");
            body(side, parent);
            while (true)
                pause();
        } catch (const std::exception &failure) {
            dprintf(STDOUT_FILENO, "# in the child: %s\n", failure.what());
        }
        _exit(1);
    }

    pid_t pid_ = 0;
};

// This is made before the device is opened, so it is destroyed late in exit().
struct LastWords {
    ~LastWords() { // NOLINT(bugprone-exception-escape): a failure must end the process.
        if (say)
            say();
    }

    std::function<void()> say;
} last_words;

void await_byte(uint8_t &byte, uint8_t value) {
    wait_until([&] { return std::atomic_ref(byte).load() == value; }, "the last byte");
}

RULE(a_target_that_makes_no_call_is_written_read_and_added_to) {
    Side side;
    const Child child(side, [](Side &, const Card &) {});
    for (const uint32_t size : short_and_long) {
        side.put(0, pattern(size, size));
        side.post({IBV_WR_RDMA_WRITE, {side.part(0, size)}, child.card.memory + 8, 0, 0});
        side.post({IBV_WR_RDMA_READ, {side.part(30'000, size)}, child.card.memory + 8});
        side.sent();
        expect(side.get(30'000, size) == pattern(size, size), "what was written is read back");
    }
    for (uint64_t before = 0; before < 6; before += 3) {
        side.post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                   .list = {side.part(0, 8)},
                   .remote = child.card.memory,
                   .compare_add = 3});
        side.sent();
        expect_eq(side.word(0), before);
    }
}

// Each side polls only its memory. The child copies a message the moment that its last byte is
// there, and writes the copy back. A message's last byte is even, so it is not left from another.
RULE(a_write_is_whole_once_its_last_byte_is_there) {
    constexpr size_t outbox = 400'000;
    const auto mark = [](size_t turn) { return static_cast<uint8_t>(2 * turn); };
    Side side({.memory = 2 * outbox});
    const Child child(side, [&](Side &echo, const Card &parent) {
        for (size_t turn = 1; turn < sizes.size(); ++turn) {
            await_byte(echo.memory[sizes[turn] - 1], mark(turn));
            echo.put(outbox, echo.get(0, sizes[turn]));
            echo.post({IBV_WR_RDMA_WRITE, {echo.part(outbox, sizes[turn])}, parent.memory, 0, 0});
        }
    });
    for (size_t turn = 1; turn < sizes.size(); ++turn) {
        Bytes data = pattern(sizes[turn], turn);
        data.back() = mark(turn);
        side.put(outbox, data);
        side.post({IBV_WR_RDMA_WRITE, {side.part(outbox, sizes[turn])}, child.card.memory, 0, 0});
        await_byte(side.memory[sizes[turn] - 1], mark(turn));
        expect(side.get(0, sizes[turn]) == data, "the message comes back whole");
    }
}

// The list's short entry would be the first to be filled, if nothing held it back.
RULE(a_read_is_whole_once_its_last_byte_is_there) {
    constexpr uint32_t head = 1 << 20, size = head + 64;
    Side side({.memory = size});
    const Child child(side, [](Side &, const Card &) {});
    std::ranges::fill(side.memory, 1);
    side.post({IBV_WR_RDMA_WRITE, {side.part(0, size)}, child.card.memory});
    side.sent();
    for (int turn = 0; turn < 4; ++turn) {
        std::ranges::fill(side.memory, 0);
        side.post({IBV_WR_RDMA_READ, {side.part(0, head), side.part(head, 64)}, child.card.memory});
        await_byte(side.memory.back(), 1);
        expect(memrchr(side.memory.data(), 0, size) == nullptr, "the data is whole");
        side.sent();
    }
}

// Otherwise a program that sent its own key in place of its peer's would succeed.
RULE(processes_that_run_the_same_code_have_different_keys) {
    const Side side, other;
    const Child child(side, [](Side &, const Card &) {}), twin(other, [](Side &, const Card &) {});
    expect(child.card.memory.key != twin.card.memory.key, "the keys differ");
}

RULE(requests_are_sent_again_until_the_peer_is_ready) {
    Side a, b;
    a.connect(b.card());
    b.to_init();
    a.put(0, pattern(20'000, 1));
    for (uint64_t id = 0; id < 2; ++id) {
        b.receive({b.part(id * 20'000, 20'000)}, id);
        a.post({IBV_WR_SEND, {a.part(0, short_and_long.at(id))}, {}, id});
    }
    linger();
    a.expect_no_completion();
    b.to_rtr(a.card());
    for (uint64_t id = 0; id < 2; ++id) {
        expect_eq(a.sent().wr_id, id);
        expect_eq(b.received().byte_len, short_and_long.at(id));
    }
    expect(b.get(20'000, 20'000) == pattern(20'000, 1), "the long message is whole");
}

void expect_retries_to_end(const Side &side, const Card &peer, uint32_t size,
                           Where where = Where::current()) {
    side.receive({}, 3);
    side.post({IBV_WR_RDMA_WRITE, {side.part(0, size)}, peer.memory, 1});
    side.post({IBV_WR_RDMA_READ, {side.part(0, size)}, peer.memory, 2});
    expect_eq(side.sent(IBV_WC_RETRY_EXC_ERR, where).wr_id, 1, where);
    expect_eq(side.sent(IBV_WC_WR_FLUSH_ERR, where).wr_id, 2, where);
    expect_eq(side.received(IBV_WC_WR_FLUSH_ERR, where).wr_id, 3, where);
    expect_eq(side.state(), IBV_QPS_ERR, where);
}

RULE(a_peer_that_is_never_ready_ends_the_retries) {
    const Side a(impatient), b;
    a.connect(b.card());
    b.to_init();
    expect_retries_to_end(a, b.card(), 64);
}

RULE(a_peer_that_has_failed_or_been_destroyed_ends_the_retries) {
    for (const uint32_t size : short_and_long)
        for (const bool is_destroyed : {false, true}) {
            auto [a, b] = Pair(impatient);
            const Card peer = b.card();
            if (is_destroyed)
                b.qp.reset();
            else
                expect_eq(b.move_to(IBV_QPS_ERR), 0);
            expect_retries_to_end(a, peer, size);
        }
}

RULE(a_peer_that_exits_has_acknowledged_what_it_received_and_then_ends_the_retries) {
    for (const uint32_t size : short_and_long) {
        const Side side({.timeout = 15, .retry_cnt = 3});
        Child child(side, [&](Side &own_side, const Card &) {
            own_side.receive({own_side.part(0, size)});
            std::exit(own_side.received().status);
        });
        side.post({IBV_WR_SEND, {side.part(0, size)}});
        side.sent();
        child.await_exit();
        expect_retries_to_end(side, child.card, size);
    }
}

RULE(the_device_still_works_while_static_objects_are_destroyed) {
    Side side;
    Child child(side, [](Side &own_side, const Card &) {
        last_words.say = [&] {
            own_side.post({});
            await_byte(own_side.memory[0], 1);
            own_side.sent();
        };
        std::exit(0);
    });
    side.receive({});
    side.received();
    side.memory[0] = 1;
    side.post({IBV_WR_RDMA_WRITE, {side.part(0, 1)}, child.card.memory});
    child.await_exit();
}

// Each of these writes is one message of several packets, so some stops come in the middle of one.
RULE(a_stopped_peer_holds_up_no_other) {
    Side side({.depth = 64});
    Child child(side, [](Side &own_side, const Card &parent) {
        own_side.memory[0] = 1;
        while (std::atomic_ref(own_side.memory.back()).load() == 0) {
            for (uint32_t i = 0; i < own_side.options.depth; ++i)
                own_side.post({IBV_WR_RDMA_WRITE, {own_side.part(0, 8192)}, parent.memory});
            for (uint32_t i = 0; i < own_side.options.depth; ++i)
                own_side.sent();
        }
        std::exit(0);
    });
    await_byte(side.memory[0], 1);
    const auto [a, b] = Pair();
    for (int turn = 0; turn < 30; ++turn) {
        std::this_thread::sleep_for(1ms);
        child.signal(SIGSTOP);
        std::this_thread::sleep_for(2ms);
        a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, b.remote()});
        a.sent();
        child.signal(SIGCONT);
    }
    side.post({IBV_WR_RDMA_WRITE, {side.part(0, 1)}, child.card.memory + (side.memory.size() - 1)});
    child.await_exit();
}

RULE(a_peer_that_was_killed_ends_the_retries) {
    for (const uint32_t size : short_and_long) {
        const Side side({.timeout = 14, .retry_cnt = 3});
        Child child(side, [](Side &, const Card &) {});
        side.post({IBV_WR_RDMA_WRITE, {side.part(0, size)}, child.card.memory});
        side.sent();
        child.end();
        expect_retries_to_end(side, child.card, size);
    }
}

RULE(a_peer_that_is_killed_ends_an_endless_wait_for_its_receive) {
    const Side side({.timeout = 14, .retry_cnt = 3});
    Child child(side, [](Side &, const Card &) {});
    side.post({});
    linger();
    side.expect_no_completion();
    child.end();
    side.sent(IBV_WC_RETRY_EXC_ERR);
}

} // namespace
} // namespace softhfi::rules
