// One-sided windows. They lie over the program's own memory: an MPI may share what it allocates
// itself among a host's ranks, and then never calls the provider.

#include "tests/mpi/check.hpp"

#include <algorithm>
#include <thread>

namespace softhfi::mpi {
namespace {

enum class Atomics : uint8_t { any, sums_only };

template <class T> class Window {
public:
    Window(const World &world, std::vector<T> contents, Atomics atomics = Atomics::any)
        : memory(std::move(contents)) {
        MPI_Info hints = MPI_INFO_NULL;
        MPI_Info_create(&hints);
        if (atomics == Atomics::sums_only) {
            // Without both hints, MPICH does its atomics by messages of its own.
            MPI_Info_set(hints, "disable_shm_accumulate", "true");
            MPI_Info_set(hints, "which_accumulate_ops", "sum");
        }
        MPI_Win_create(memory.data(), static_cast<MPI_Aint>(memory.size() * sizeof(T)), sizeof(T),
                       hints, world.comm, &handle);
        MPI_Info_free(&hints);
    }
    Window(const Window &) = delete;
    Window &operator=(const Window &) = delete;
    ~Window() { MPI_Win_free(&handle); }

    // Our own memory, once every rank's passive epoch has ended.
    std::vector<T> settled(const World &world) {
        MPI_Barrier(world.comm);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.rank, 0, handle);
        std::vector<T> copy = memory;
        MPI_Win_unlock(world.rank, handle);
        return copy;
    }

    std::vector<T> memory;
    MPI_Win handle = MPI_WIN_NULL;
};

void put_and_get(const World &world) {
    constexpr int margin = 5;
    for (const int size : {8, 1000, 12'000, 300'000, 3'000'001}) {
        Window window(world, Bytes(size + 2 * margin, 7));
        const Bytes mine = pattern(size, world.rank);
        MPI_Win_fence(0, window.handle);
        MPI_Put(mine.data(), size, MPI_BYTE, world.next(), margin, size, MPI_BYTE, window.handle);
        MPI_Win_fence(0, window.handle);
        Bytes wanted(size + 2 * margin, 7);
        std::ranges::copy(pattern(size, world.previous()), wanted.begin() + margin);
        expect(window.memory == wanted, "what was put, and nothing around it");
        Bytes back(size);
        MPI_Get(back.data(), size, MPI_BYTE, world.next(), margin, size, MPI_BYTE, window.handle);
        MPI_Win_fence(0, window.handle);
        expect(back == mine, "to get what we put");
    }
}

void post_and_start(const World &world) {
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(world.comm, &everyone);
    const auto only = [&](int rank) {
        MPI_Group group = MPI_GROUP_NULL;
        MPI_Group_incl(everyone, 1, &rank, &group);
        return group;
    };
    MPI_Group origin = only(world.previous());
    MPI_Group target = only(world.next());
    Window window(world, std::vector{-1});
    MPI_Win_post(origin, 0, window.handle);
    MPI_Win_start(target, 0, window.handle);
    MPI_Put(&world.rank, 1, MPI_INT, world.next(), 0, 1, MPI_INT, window.handle);
    MPI_Win_complete(window.handle);
    MPI_Win_wait(window.handle);
    expect(window.memory[0] == world.previous(), "the previous rank's number");
    for (MPI_Group *group : {&origin, &target, &everyone})
        MPI_Group_free(group);
}

// Without mutual exclusion, some of these increments would be lost.
void exclusive_lock(const World &world) {
    constexpr int rounds = 10;
    Window window(world, std::vector{0});
    for (int round = 0; round < rounds; ++round) {
        int value = 0;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window.handle);
        MPI_Win_flush(0, window.handle);
        ++value;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window.handle);
        MPI_Win_unlock(0, window.handle);
    }
    expect(window.settled(world)[0] == (world.rank == 0 ? rounds * world.size : 0), "every one");
}

void accumulate_everywhere(const World &world) {
    for (const int count : {1, 5000}) {
        Window window(world, std::vector(count, 0.5), Atomics::sums_only);
        const std::vector<double> mine(count, world.rank + 1);
        MPI_Win_fence(0, window.handle);
        for (int rank = 0; rank < world.size; ++rank)
            MPI_Accumulate(mine.data(), count, MPI_DOUBLE, rank, 0, count, MPI_DOUBLE, MPI_SUM,
                           window.handle);
        MPI_Win_fence(0, window.handle);
        const double sum = 0.5 * (1 + world.size * (world.size + 1));
        expect(window.memory == std::vector(count, sum), "every rank's share");
    }
}

// Each of `threads` threads on each rank draws tickets from rank 0, and no two are the same.
void draw_tickets(const World &world, int threads) {
    constexpr int each = 20;
    Window window(world, std::vector<int64_t>{0}, Atomics::sums_only);
    std::vector<int64_t> tickets(static_cast<size_t>(threads) * each);
    const auto draw = [&](int thread) {
        const int64_t one = 1;
        for (int i = 0; i < each; ++i) {
            MPI_Fetch_and_op(&one, &tickets[thread * each + i], MPI_INT64_T, 0, 0, MPI_SUM,
                             window.handle);
            MPI_Win_flush(0, window.handle);
        }
    };
    MPI_Win_lock_all(0, window.handle);
    {
        std::vector<std::jthread> others;
        for (int thread = 1; thread < threads; ++thread)
            others.emplace_back(draw, thread);
        draw(0);
    }
    MPI_Win_unlock_all(window.handle);
    std::vector<int64_t> all(tickets.size() * world.size);
    MPI_Allgather(tickets.data(), threads * each, MPI_INT64_T, all.data(), threads * each,
                  MPI_INT64_T, world.comm);
    std::ranges::sort(all);
    for (size_t i = 0; i < all.size(); ++i)
        expect(all[i] == static_cast<int64_t>(i), "each ticket once");
}

// Open MPI's transport over libfabric has no atomics for these operations.
void accumulate_bits(const World &world) {
    Window window(world, std::vector{0, 0});
    const int bit = 1 << world.rank;
    int before = -1;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.handle);
    MPI_Accumulate(&bit, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_MAX, window.handle);
    MPI_Fetch_and_op(&bit, &before, MPI_INT, 1, 1, MPI_BOR, window.handle);
    MPI_Win_unlock(1, window.handle);
    expect((before & bit) == 0, "this rank's bit to have been clear");
    const std::vector<int> result = window.settled(world);
    const int all = (1 << world.size) - 1;
    expect(world.rank != 1 || result == std::vector{all / 2 + 1, all}, "the top bit, and all bits");
}

void compare_and_swap(const World &world) {
    const int vacant = -1;
    Window window(world, std::vector{vacant});
    int holder = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.handle);
    MPI_Compare_and_swap(&world.rank, &vacant, &holder, MPI_INT, 1, 0, window.handle);
    MPI_Win_unlock(1, window.handle);
    int winner = window.settled(world)[0];
    MPI_Bcast(&winner, 1, MPI_INT, 1, world.comm);
    expect(holder == (winner == world.rank ? vacant : winner), "one winner, seen by all");
}

void strided_request(const World &world) {
    constexpr int blocks = 100;
    MPI_Datatype every_other = MPI_DATATYPE_NULL;
    MPI_Type_vector(blocks, 1, 2, MPI_BYTE, &every_other);
    MPI_Type_commit(&every_other);
    Window window(world, pattern(size_t{2} * blocks, world.rank));
    Bytes got(blocks);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Win_lock_all(0, window.handle);
    MPI_Rget(got.data(), blocks, MPI_BYTE, world.next(), 0, 1, every_other, window.handle,
             &request);
    wait_for(request);
    const Bytes theirs = pattern(size_t{2} * blocks, world.next());
    for (size_t i = 0; i < blocks; ++i)
        expect(got[i] == theirs[2 * i], "every other byte");
    MPI_Win_unlock_all(window.handle);
    MPI_Type_free(&every_other);
}

void attached_later(const World &world) {
    constexpr int size = 100'000;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, world.comm, &window);
    Bytes mine = pattern(size, world.rank);
    MPI_Win_attach(window, mine.data(), size);
    MPI_Aint address = 0;
    MPI_Get_address(mine.data(), &address);
    MPI_Sendrecv_replace(&address, 1, MPI_AINT, world.previous(), 0, world.next(), 0, world.comm,
                         MPI_STATUS_IGNORE);
    Bytes got(size);
    MPI_Win_lock(MPI_LOCK_SHARED, world.next(), 0, window);
    MPI_Get(got.data(), size, MPI_BYTE, world.next(), address, size, MPI_BYTE, window);
    MPI_Win_unlock(world.next(), window);
    expect(got == pattern(size, world.next()), "the next rank's attached memory");
    MPI_Barrier(world.comm);
    MPI_Win_detach(window, mine.data());
    MPI_Win_free(&window);
}

} // namespace

Cases window_cases() {
    return {{"window.fence", put_and_get},
            {"window.post_start", post_and_start},
            {"window.lock", exclusive_lock},
            {"window.accumulate", accumulate_everywhere},
            {"window.bits", accumulate_bits},
            {"window.fetch_and_op", [](const World &world) { draw_tickets(world, 1); }},
            {"window.compare_and_swap", compare_and_swap},
            {"window.strided", strided_request},
            {"window.dynamic", attached_later},
            {"thread.window", [](const World &world) { draw_tickets(world, 2); }, true}};
}

} // namespace softhfi::mpi
