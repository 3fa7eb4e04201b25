// What a program does while its requests are on their way, and from several threads.
#include "tests/prov/clients/rules/side.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>

namespace softhfi::rules {
namespace {

constexpr uint32_t bulk = 1 << 20;

// Starts to fill `sink` with a few long requests of `requester`, and returns once that has begun.
// The program then calls `end`, after which the memory must be its own again.
void interrupt(Side &requester, const Side &target, Side &sink, const std::function<void()> &end,
               Where where = Where::current()) {
    const ibv_wr_opcode opcode = &sink == &requester ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
    for (int i = 0; i < 4; ++i)
        requester.post({opcode, {requester.part(0, bulk)}, target.remote()});
    wait_until([&] { return std::atomic_ref(sink.memory[0]).load() != 0; }, "data", where);
    end();
    std::ranges::fill(sink.memory, 0);
    linger();
    expect(sink.is_untouched(), "nothing more is stored", where);
}

RULE(a_destroyed_queue_pair_stores_nothing_more) {
    for (const bool reads : {false, true}) {
        Pair pair({.memory = bulk});
        Side &sink = reads ? pair.a : pair.b;
        (reads ? pair.b : pair.a).put(0, Bytes(bulk, 1));
        interrupt(pair.a, pair.b, sink, [&] { sink.qp.reset(); });
    }
}

RULE(a_region_that_has_gone_takes_nothing_more) {
    for (const bool reads : {false, true}) {
        Pair pair({.memory = bulk});
        Side &sink = reads ? pair.a : pair.b;
        (reads ? pair.b : pair.a).put(0, Bytes(bulk, 1));
        interrupt(pair.a, pair.b, sink, [&] { sink.mr.reset(); });
    }
}

RULE(a_waiting_send_fails_if_its_region_goes) {
    auto [a, b] = Pair();
    a.put(0, pattern(20'000, 1));
    a.post({IBV_WR_SEND, {a.part(0, 20'000)}});
    linger();
    a.mr.reset();
    linger();
    b.receive({b.part(0, 20'000)});
    a.sent(local_key_error());
    b.expect_no_completion();
    expect(b.is_untouched(), "the memory is no longer read");
}

// This is how a program that hears of a disconnection ends. On any wire but shared memory, the
// acknowledgement may still be on its way.
RULE(a_send_that_has_been_acknowledged_is_not_flushed) {
    const char *const wire = std::getenv("FI_SOFTHFI_WIRE");
    const bool is_instant = wire != nullptr && std::string_view(wire) == "shm";
    auto [a, b] = Pair();
    b.receive({});
    a.post({});
    b.received();
    expect_eq(a.move_to(IBV_QPS_ERR), 0);
    ibv_wc completion{};
    wait_until([&] { return ibv_poll_cq(a.sends.get(), 1, &completion) == 1; }, "a completion");
    if (is_instant || completion.status != IBV_WC_WR_FLUSH_ERR)
        expect_eq(completion.status, IBV_WC_SUCCESS);
}

RULE(threads_share_a_queue_pair_and_its_completion_queue) {
    constexpr size_t threads = 3, each = 40, count = threads * each;
    Pair pair({.depth = count});
    std::array<std::atomic<int>, count> completions{};
    const auto add = [&](size_t first) {
        for (size_t id = first; id < first + each; ++id) {
            pair.a.post({.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                         .list = {pair.a.part(8 * id, 8)},
                         .remote = pair.b.remote(),
                         .id = id,
                         .compare_add = 1});
            ++completions.at(pair.a.sent().wr_id);
        }
    };
    std::vector<std::future<void>> workers(threads);
    for (size_t i = 0; i < threads; ++i)
        workers[i] = std::async(std::launch::async, add, i * each);
    for (std::future<void> &worker : workers)
        worker.get();
    expect(std::ranges::all_of(completions, [](int times) { return times == 1; }),
           "each request completes once");
    expect_eq(pair.b.word(0), count);
}

} // namespace
} // namespace softhfi::rules
