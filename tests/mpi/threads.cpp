// MPI_THREAD_MULTIPLE: several threads of each rank are in the provider at once.

#include "tests/mpi/check.hpp"

#include <atomic>
#include <thread>

namespace softhfi::mpi {
namespace {

constexpr int thread_count = 3;

void in_threads(auto work) {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < thread_count; ++thread)
        threads.emplace_back(work, thread);
}

void a_tag_each(const World &world) {
    in_threads([&](int tag) {
        constexpr int count = 40;
        const auto message = [&](int source, int i) {
            return pattern(protocol_sizes[i % 4], (source * thread_count + tag) * count + i);
        };
        std::vector<Bytes> out(count);
        std::vector<Bytes> in(count);
        std::vector<MPI_Request> requests;
        for (int i = 0; i < count; ++i) {
            const int size = protocol_sizes[i % 4];
            out[i] = message(world.rank, i);
            in[i].resize(size);
            MPI_Isend(out[i].data(), size, MPI_BYTE, world.next(), tag, world.comm,
                      &requests.emplace_back());
            MPI_Irecv(in[i].data(), size, MPI_BYTE, world.previous(), tag, world.comm,
                      &requests.emplace_back());
        }
        wait_for(requests);
        for (int i = 0; i < count; ++i)
            expect(in[i] == message(world.previous(), i), "this thread's messages, in order");
    });
}

// The threads compete for one stream of messages, and each message goes to exactly one.
void competing(const World &world) {
    constexpr int each = 100;
    std::vector<std::atomic<int>> seen(size_t{thread_count} * each);
    in_threads([&](int thread) {
        std::vector<int> out(each);
        std::vector<int> in(each, -1);
        std::vector<MPI_Request> requests;
        for (int i = 0; i < each; ++i) {
            out[i] = thread * each + i;
            MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, world.comm, &requests.emplace_back());
            MPI_Isend(&out[i], 1, MPI_INT, world.next(), 0, world.comm, &requests.emplace_back());
        }
        wait_for(requests);
        for (const int number : in)
            ++seen.at(number);
    });
    for (const std::atomic<int> &times : seen)
        expect(times == 1, "each message once");
}

// Every thread blocks in turn in a synchronous send, a matched probe and a matched receive.
void claiming(const World &world) {
    constexpr int each = 24;
    std::vector<std::atomic<int>> seen(size_t{thread_count} * each);
    const std::jthread senders([&] {
        in_threads([&](int thread) {
            for (int tag = thread * each; tag < (thread + 1) * each; ++tag) {
                const Bytes message = pattern(protocol_sizes[tag % 4], tag);
                MPI_Ssend(message.data(), protocol_sizes[tag % 4], MPI_BYTE, world.next(), tag,
                          world.comm);
            }
        });
    });
    in_threads([&](int /*thread*/) {
        for (int i = 0; i < each; ++i) {
            MPI_Message claim = MPI_MESSAGE_NULL;
            MPI_Status status;
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &claim, &status);
            Bytes data(count_of(status));
            MPI_Mrecv(data.data(), count_of(status), MPI_BYTE, &claim, MPI_STATUS_IGNORE);
            const int tag = status.MPI_TAG;
            expect(data == pattern(protocol_sizes[tag % 4], tag), "the claimed message");
            ++seen.at(tag);
        }
    });
    for (const std::atomic<int> &times : seen)
        expect(times == 1, "each message once");
}

} // namespace

Cases thread_cases() {
    return {{"thread.tags", a_tag_each, true},
            {"thread.competing", competing, true},
            {"thread.claiming", claiming, true}};
}

} // namespace softhfi::mpi
