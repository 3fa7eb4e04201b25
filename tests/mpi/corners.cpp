// The corners of MPI that our PML, or our settings for Open MPI 4, must handle for themselves.

#include "tests/mpi/check.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <numeric>
#include <unistd.h>

namespace softhfi::mpi {
namespace {

using Ints = std::vector<int>;

// One element takes every other int of twice as many.
MPI_Datatype every_other(int count) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

Ints counting(int count, int first) {
    Ints numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

// What every_other() makes of them, with -1 in the gaps.
Ints spread(const Ints &numbers) {
    Ints result(2 * numbers.size(), -1);
    for (size_t i = 0; i < numbers.size(); ++i)
        result[2 * i] = numbers[i];
    return result;
}

bool was_cancelled(MPI_Request &request) {
    MPI_Cancel(&request);
    MPI_Status status;
    wait_for(request, &status);
    int cancelled = 0;
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled != 0;
}

void tag_range(const World &world) {
    int *largest = nullptr;
    int known = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest, &known);
    expect(*largest == INT_MAX, "every int that is not negative to be a tag");
    Ints tags{0, INT_MAX};
    for (int bit = 0; bit < 31; ++bit)
        tags.push_back(1 << bit);
    for (const int &tag : tags)
        MPI_Send(&tag, 1, MPI_INT, world.next(), tag, world.comm);
    std::ranges::reverse(tags);
    for (const int tag : tags) {
        int word = -1;
        MPI_Recv(&word, 1, MPI_INT, world.previous(), tag, world.comm, MPI_STATUS_IGNORE);
        expect(word == tag, "every bit of a tag to count");
    }
}

void wildcards_spare_collectives(const World &world) {
    int stray = -1;
    MPI_Request wildcard = MPI_REQUEST_NULL;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &wildcard);
    int sum = 0;
    const int one = 1;
    MPI_Request reduction = MPI_REQUEST_NULL;
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, world.comm, &reduction);
    MPI_Barrier(world.comm);
    wait_for(reduction);
    expect(sum == world.size && was_cancelled(wildcard), "no collective's message to match");
}

// A blocking receive must drive a nonblocking collective that its sender waits for.
void blocking_drives_others(const World &world) {
    MPI_Request barrier = MPI_REQUEST_NULL;
    MPI_Ibarrier(world.comm, &barrier);
    int word = world.rank;
    if (world.rank != 0)
        MPI_Recv(&word, 1, MPI_INT, world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
    wait_for(barrier);
    if (world.next() != 0)
        MPI_Send(&word, 1, MPI_INT, world.next(), 0, world.comm);
    expect(word == 0, "the first rank's word");
}

// They are more than 12 bits can number.
void many_communicators(const World & /*world*/) {
    std::vector<MPI_Comm> comms(4200);
    for (int i = 0; MPI_Comm & comm : comms) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Send(&i, 1, MPI_INT, 0, 0, comm);
        ++i;
    }
    while (!comms.empty()) {
        int word = -1;
        MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms.back(), MPI_STATUS_IGNORE);
        MPI_Comm_free(&comms.back());
        comms.pop_back();
        expect(word == std::ssize(comms), "this communicator's message");
    }
}

// The first rank is one group, and the rest in reverse order are the other.
void intercommunicator(const World &world) {
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Comm bridge = MPI_COMM_NULL;
    MPI_Comm_split(world.comm, world.rank == 0 ? 0 : 1, -world.rank, &group);
    MPI_Intercomm_create(group, 0, world.comm, world.rank == 0 ? world.size - 1 : 0, 0, &bridge);
    if (world.rank != 0)
        MPI_Ssend(&world.rank, 1, MPI_INT, 0, 0, bridge);
    for (int i = 1; world.rank == 0 && i < world.size; ++i) {
        int sender = -1;
        MPI_Status status;
        MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, bridge, &status);
        expect(status.MPI_SOURCE == world.size - 1 - sender, "the sender's rank in its own group");
    }
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&group);
}

// The attached buffer has room for one message.
void buffer_room(const World &world) {
    MPI_Comm_set_errhandler(world.comm, MPI_ERRORS_RETURN);
    for (const int count : {500, 100'000}) {
        Bytes space(count * sizeof(int) + MPI_BSEND_OVERHEAD);
        MPI_Buffer_attach(space.data(), static_cast<int>(space.size()));
        Ints out(2 * size_t{1} * count);
        expect(class_of(MPI_Bsend(out.data(), 2 * count, MPI_INT, world.next(), 0, world.comm)) ==
                   MPI_ERR_BUFFER,
               "a message that does not fit to be refused");
        MPI_Datatype strided = every_other(count);
        MPI_Request send = MPI_REQUEST_NULL;
        MPI_Bsend_init(out.data(), 1, strided, world.next(), 0, world.comm, &send);
        MPI_Type_free(&strided);
        for (int round = 0; round < 5; ++round) {
            std::ranges::copy(spread(counting(count, round)), out.begin());
            MPI_Start(&send);
            expect(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the room to be free again");
            std::ranges::fill(out, 0);
            Ints in(count);
            MPI_Recv(in.data(), count, MPI_INT, world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
            expect(in == counting(count, round), "the data as it was at the start");
            MPI_Sendrecv(nullptr, 0, MPI_INT, world.previous(), 1, nullptr, 0, MPI_INT,
                         world.next(), 1, world.comm, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&send);
        void *address = nullptr;
        int size = 0;
        MPI_Buffer_detach(&address, &size);
    }
}

void restart_after_cancel(const World &world) {
    constexpr int count = 3000;
    const Ints out = counting(count, world.rank);
    Ints in = spread(Ints(count, -1));
    MPI_Datatype strided = every_other(count);
    std::array<MPI_Request, 2> requests{};
    MPI_Recv_init(in.data(), 1, strided, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, requests.data());
    MPI_Ssend_init(out.data(), count, MPI_INT, world.next(), 9, world.comm, &requests[1]);
    MPI_Type_free(&strided);
    for (int round = 0; round < 3; ++round) {
        std::ranges::fill(in, -1);
        MPI_Start(requests.data());
        expect(was_cancelled(requests[0]) && in == spread(Ints(count, -1)), "nothing to arrive");
        MPI_Barrier(world.comm);
        std::array<MPI_Status, 2> statuses{};
        MPI_Startall(2, requests.data());
        MPI_Waitall(2, requests.data(), statuses.data());
        int cancelled = 1;
        MPI_Test_cancelled(statuses.data(), &cancelled);
        expect(cancelled == 0 && statuses[0].MPI_TAG == 9, "a fresh status");
        expect(in == spread(counting(count, world.previous())), "this round's data");
    }
    for (MPI_Request &request : requests)
        MPI_Request_free(&request);
}

// An operation outlives its request, its datatype and its communicator.
void freed_while_running(const World &world) {
    constexpr int count = 100'000;
    const Ints out = spread(counting(count, world.rank));
    Ints in = spread(Ints(count, -1));
    MPI_Datatype strided = every_other(count);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(world.comm, &comm);
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Irecv(in.data(), 1, strided, world.previous(), 0, comm, &receive);
    MPI_Isend(out.data(), 1, strided, world.next(), 0, comm, &send);
    MPI_Request_free(&send);
    MPI_Type_free(&strided);
    MPI_Comm_free(&comm);
    MPI_Datatype successor = every_other(7); // it may take the memory of the one that was freed
    wait_for(receive);
    expect(in == spread(counting(count, world.previous())), "the whole message");
    MPI_Type_free(&successor);
    MPI_Barrier(world.comm);
}

void truncated_with_gaps(const World &world) {
    MPI_Comm_set_errhandler(world.comm, MPI_ERRORS_RETURN);
    for (const int count : {4, 100'000}) {
        for (const bool matched : {false, true}) {
            const Ints out = counting(count, world.rank);
            MPI_Request send = MPI_REQUEST_NULL;
            MPI_Issend(out.data(), count, MPI_INT, world.next(), 3, world.comm, &send);
            Ints in(2 * size_t{1} * count, -1);
            MPI_Datatype half = every_other(count / 2);
            MPI_Request receive = MPI_REQUEST_NULL;
            if (matched) {
                MPI_Message claim = MPI_MESSAGE_NULL;
                MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &claim, MPI_STATUS_IGNORE);
                MPI_Imrecv(in.data(), 1, half, &claim, &receive);
            } else {
                MPI_Irecv(in.data(), 1, half, MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &receive);
            }
            MPI_Status status;
            expect(class_of(MPI_Wait(&receive, &status)) == MPI_ERR_TRUNCATE, "MPI_ERR_TRUNCATE");
            expect(status.MPI_SOURCE == world.previous() && status.MPI_TAG == 3, "the envelope");
            Ints wanted = spread(counting(count / 2, world.previous()));
            wanted.resize(in.size(), -1);
            expect(in == wanted, "what fits, and no more");
            expect(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the send to end");
            MPI_Type_free(&half);
        }
    }
}

// A contiguous type need not start at its buffer, and may have no bytes.
void displaced_and_empty(const World &world) {
    const auto type_at = [](const int *place) {
        MPI_Aint address = 0;
        MPI_Get_address(place, &address);
        MPI_Datatype type = MPI_DATATYPE_NULL;
        MPI_Type_create_hindexed_block(1, 2, &address, MPI_INT, &type);
        MPI_Type_commit(&type);
        return type;
    };
    const Ints out = counting(4, 10 * world.rank);
    Ints in(4, -1);
    std::array types{type_at(&out[2]), type_at(&in[1]), every_other(0)};
    MPI_Status status;
    MPI_Sendrecv(MPI_BOTTOM, 1, types[0], world.next(), 0, MPI_BOTTOM, 1, types[1],
                 world.previous(), 0, world.comm, &status);
    const int first = 10 * world.previous();
    expect(in == Ints{-1, first + 2, first + 3, -1}, "the two ints in their place");
    MPI_Sendrecv(out.data(), 3, types[2], world.next(), 0, in.data(), 5, types[2], world.previous(),
                 0, world.comm, &status);
    expect(count_of(status) == 0, "an empty message");
    for (MPI_Datatype &type : types)
        MPI_Type_free(&type);
}

// The first rank stops the second, and starts more sends than the provider will queue.
void sends_to_a_stopped_rank(const World &world) {
    constexpr int count = 40'000;
    constexpr int longer = 100; // too long to be injected
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, world.comm);
    const Ints out = counting(count + longer, 0);
    const auto length = [](int i) { return i % 3 == 0 ? longer : 1; };
    if (world.rank == 0) {
        std::vector<MPI_Request> requests(count);
        kill(pid, SIGSTOP);
        for (int i = 0; i < count - 1; ++i)
            MPI_Isend(&out[i], length(i), MPI_INT, 1, 0, world.comm, &requests[i]);
        kill(pid, SIGCONT);
        MPI_Isend(&out[count - 1], length(count - 1), MPI_INT, 1, 0, world.comm, &requests.back());
        MPI_Send(&out[count], 1, MPI_INT, 1, 0, world.comm);
        wait_for(requests);
    }
    for (int i = 0; world.rank == 1 && i <= count; ++i) {
        Ints in(longer);
        MPI_Status status;
        MPI_Recv(in.data(), longer, MPI_INT, 0, 0, world.comm, &status);
        in.resize(count_of(status, MPI_INT));
        expect(in == counting(length(i), i), "messages in the order sent");
    }
}

// MPI does not promise this, but Open MPI's own PML does it, and mpi4py's tests rely on it.
void short_claim_from_self(const World &world) {
    for (const int count : {1, 1000}) {
        const Ints out = counting(count, 0);
        Ints in(count);
        MPI_Request send = MPI_REQUEST_NULL;
        MPI_Request receive = MPI_REQUEST_NULL;
        MPI_Message claim = MPI_MESSAGE_NULL;
        MPI_Issend(out.data(), count, MPI_INT, world.rank, 0, world.comm, &send);
        MPI_Mprobe(world.rank, 0, world.comm, &claim, MPI_STATUS_IGNORE);
        MPI_Imrecv(in.data(), count, MPI_INT, &claim, &receive);
        int done = 0;
        MPI_Testall(1, &receive, &done, MPI_STATUSES_IGNORE);
        expect(done != 0 && in == out, "a short claimed message at the first test");
        wait_for(send);
    }
}

void short_send_to_self(const World &world) {
    for (const int count : {1, 100}) {
        const Ints out = counting(count, 0);
        Ints in(count);
        MPI_Sendrecv(out.data(), count, MPI_INT, world.rank, 0, in.data(), count, MPI_INT,
                     world.rank, 0, world.comm, MPI_STATUS_IGNORE); // connects
        MPI_Request send = MPI_REQUEST_NULL;
        MPI_Isend(out.data(), count, MPI_INT, world.rank, 0, world.comm, &send);
        int done = 0;
        MPI_Testall(1, &send, &done, MPI_STATUSES_IGNORE);
        expect(done != 0, "the send to be complete at the first test");
        MPI_Recv(in.data(), count, MPI_INT, world.rank, 0, world.comm, MPI_STATUS_IGNORE);
    }
}

// Every rank tries to take the second word of the first rank's window, and one succeeds.
void swap_once(MPI_Win window, MPI_Comm comm) {
    const int64_t vacant = 0;
    const int64_t taken = INT64_MAX;
    int64_t seen = -1;
    MPI_Barrier(comm);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Compare_and_swap(&taken, &vacant, &seen, MPI_INT64_T, 0, 1, window);
    MPI_Win_flush(0, window);
    int winners = seen == vacant ? 1 : 0;
    MPI_Compare_and_swap(&vacant, &vacant, &seen, MPI_INT64_T, 0, 1, window);
    MPI_Win_unlock(0, window);
    MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, comm);
    expect(winners == 1 && seen == taken, "one winner, whose word stays");
    MPI_Win_free(&window);
}

// Open MPI reaches these windows by loads and stores.
void swap_in_local_windows(const World &world) {
    std::array<int64_t, 2> own{};
    MPI_Win window = MPI_WIN_NULL;
    for (MPI_Comm comm : {world.comm, MPI_COMM_SELF}) {
        own = {};
        MPI_Win_create(own.data(), sizeof own, sizeof own[0], MPI_INFO_NULL, comm, &window);
        swap_once(window, comm);
    }
    expect(own[0] == 0 && own[1] == INT64_MAX, "the second word alone to change");
    int64_t *shared = nullptr;
    MPI_Win_allocate(sizeof own, sizeof own[0], MPI_INFO_NULL, world.comm, &shared, &window);
    shared[1] = 0;
    swap_once(window, world.comm);
}

// Each rank writes every so many ints, so the ranks must exchange them.
void collective_file(const World &world) {
    constexpr int count = 50'000;
    MPI_File file = MPI_FILE_NULL;
    expect(MPI_File_open(world.comm, "checked.dat",
                         MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                         &file) == MPI_SUCCESS,
           "the file to open");
    MPI_Datatype mine = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, world.size, MPI_INT, &mine);
    MPI_Type_commit(&mine);
    Ints out(count);
    for (int i = 0; i < count; ++i)
        out[i] = i * world.size + world.rank;
    MPI_File_set_view(file, world.rank * MPI_Offset{sizeof(int)}, MPI_INT, mine, "native",
                      MPI_INFO_NULL);
    MPI_File_write_all(file, out.data(), count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(world.comm);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    Ints in(count, -1);
    MPI_File_read_at_all(file, MPI_Offset{count} * world.rank, in.data(), count, MPI_INT,
                         MPI_STATUS_IGNORE);
    expect(in == counting(count, count * world.rank), "all ranks' ints, in order");
    MPI_File_close(&file);
    MPI_Type_free(&mine);
}

} // namespace

Cases corner_cases() {
    return {{"corner.tags", tag_range},
            {"corner.wildcards", wildcards_spare_collectives},
            {"corner.progress", blocking_drives_others},
            {"corner.communicators", many_communicators},
            {"corner.intercommunicator", intercommunicator},
            {"corner.buffered", buffer_room},
            {"corner.restart", restart_after_cancel},
            {"corner.freed", freed_while_running},
            {"corner.truncate", truncated_with_gaps},
            {"corner.displaced", displaced_and_empty},
            {"corner.stopped", sends_to_a_stopped_rank},
            {"corner.self", short_send_to_self},
            {"corner.claim_from_self", short_claim_from_self},
            {"corner.swap", swap_in_local_windows},
            {"corner.file", collective_file}};
}

} // namespace softhfi::mpi
