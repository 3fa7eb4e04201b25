// Every way to send, around a ring of ranks.

#include "tests/mpi/check.hpp"

#include <algorithm>

namespace softhfi::mpi {
namespace {

// Both sides of each power of two, and so of each protocol's limit, wherever it is set.
std::vector<int> boundary_sizes() {
    std::vector<int> sizes{0, 56, 57, 63'999, 64'000, 64'001, 5'000'003};
    for (int power = 2; power <= 1 << 20; power *= 2)
        sizes.insert(sizes.end(), {power - 1, power, power + 1});
    return sizes;
}

// Receives what the previous rank sends, into a buffer whose spare end must stay untouched.
class Arrival {
public:
    Arrival(const World &world, int size) : world_(world), size_(size), buffer_(size + spare, 7) {}

    void post() {
        MPI_Irecv(buffer_.data(), size_ + spare, MPI_BYTE, world_.previous(), 0, world_.comm,
                  &request_);
    }

    void verify() {
        MPI_Status status;
        wait_for(request_, &status);
        expect(count_of(status) == size_, "the size that was sent");
        expect(status.MPI_SOURCE == world_.previous(), "the sender's rank");
        Bytes wanted = pattern(size_, size_ + world_.previous());
        wanted.resize(size_ + spare, 7);
        expect(buffer_ == wanted, "the bytes that were sent, and no more");
    }

private:
    static constexpr int spare = 64;
    World world_;
    int size_;
    Bytes buffer_;
    MPI_Request request_ = MPI_REQUEST_NULL;
};

// The receive is posted first, as a ready send demands.
void ring_expected(const World &world, int size, decltype(MPI_Send) send) {
    Arrival arrival(world, size);
    arrival.post();
    MPI_Barrier(world.comm);
    Bytes message = pattern(size, size + world.rank);
    send(message.data(), size, MPI_BYTE, world.next(), 0, world.comm);
    std::ranges::fill(message, 0); // the buffer is ours again
    arrival.verify();
}

void ring_unexpected(const World &world, int size, decltype(MPI_Isend) send) {
    const Bytes message = pattern(size, size + world.rank);
    MPI_Request request = MPI_REQUEST_NULL;
    send(message.data(), size, MPI_BYTE, world.next(), 0, world.comm, &request);
    MPI_Probe(world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
    Arrival arrival(world, size);
    arrival.post();
    arrival.verify();
    wait_for(request);
}

void sizes_expected(const World &world) {
    for (const int size : boundary_sizes())
        ring_expected(world, size, MPI_Send);
}

void sizes_unexpected(const World &world) {
    for (const int size : boundary_sizes())
        ring_unexpected(world, size, MPI_Isend);
}

void synchronous(const World &world) {
    for (const int size : protocol_sizes) {
        ring_expected(world, size, MPI_Ssend);
        ring_unexpected(world, size, MPI_Issend);
    }
    for (const int size : {0, 8, 1000, 12'000}) {
        Bytes out(size), in(size);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Issend(out.data(), size, MPI_BYTE, world.next(), 1, world.comm, &request);
        MPI_Probe(world.previous(), 1, world.comm, MPI_STATUS_IGNORE);
        MPI_Barrier(world.comm);
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        expect(done == 0, "a synchronous send to wait for its receive");
        MPI_Barrier(world.comm);
        MPI_Recv(in.data(), size, MPI_BYTE, world.previous(), 1, world.comm, MPI_STATUS_IGNORE);
        wait_for(request);
    }
}

// MPI does not promise that these sends are buffered, but programs count on it.
void crossing(const World &world) {
    for (const int size : {8, 129, 1000, 12'000}) {
        const Bytes message = pattern(size, size + world.rank);
        MPI_Send(message.data(), size, MPI_BYTE, world.next(), 0, world.comm);
        Arrival arrival(world, size);
        arrival.post();
        arrival.verify();
    }
}

void buffered(const World &world) {
    Bytes space(4 << 20);
    MPI_Buffer_attach(space.data(), static_cast<int>(space.size()));
    for (const int size : protocol_sizes) {
        ring_expected(world, size, MPI_Bsend);
        ring_unexpected(world, size, MPI_Ibsend);
    }
    void *address = nullptr;
    int size = 0;
    MPI_Buffer_detach(&address, &size);
}

void ready(const World &world) {
    for (const int size : protocol_sizes)
        ring_expected(world, size, MPI_Rsend);
}

void persistent(const World &world) {
    for (const int size : protocol_sizes) {
        Bytes out(size);
        Bytes in(size);
        MPI_Request requests[2];
        MPI_Recv_init(in.data(), size, MPI_BYTE, world.previous(), 0, world.comm, &requests[0]);
        MPI_Send_init(out.data(), size, MPI_BYTE, world.next(), 0, world.comm, &requests[1]);
        for (int round = 0; round < 5; ++round) {
            std::ranges::copy(pattern(size, round * world.size + world.rank), out.begin());
            MPI_Startall(2, requests);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            expect(in == pattern(size, round * world.size + world.previous()), "this round's data");
        }
        for (MPI_Request &request : requests)
            MPI_Request_free(&request);
    }
}

void exchange_in_place(const World &world) {
    for (const int size : protocol_sizes) {
        Bytes data = pattern(size, world.rank);
        MPI_Sendrecv_replace(data.data(), size, MPI_BYTE, world.next(), 0, world.previous(), 0,
                             world.comm, MPI_STATUS_IGNORE);
        expect(data == pattern(size, world.previous()), "the previous rank's data");
    }
}

void to_self(const World & /*world*/) {
    const World alone{0, 1, MPI_COMM_SELF};
    for (const int size : protocol_sizes) {
        ring_expected(alone, size, MPI_Send);
        ring_unexpected(alone, size, MPI_Isend);
    }
}

// Far more than any queue holds, and nobody receives until all have been posted.
void flood(const World &world) {
    constexpr int count = 20'000;
    std::vector<int> numbers(count);
    std::vector<MPI_Request> requests(count);
    for (int i = 0; i < count; ++i) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, world.next(), 0, world.comm, &requests[i]);
    }
    for (int i = 0; i < count; ++i) {
        int number = -1;
        MPI_Recv(&number, 1, MPI_INT, world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
        expect(number == i, "messages in the order sent");
    }
    wait_for(requests);
}

} // namespace

Cases send_cases() {
    return {{"send.sizes_expected", sizes_expected},
            {"send.sizes_unexpected", sizes_unexpected},
            {"send.synchronous", synchronous},
            {"send.crossing", crossing},
            {"send.buffered", buffered},
            {"send.ready", ready},
            {"send.persistent", persistent},
            {"send.replace", exchange_in_place},
            {"send.self", to_self},
            {"send.flood", flood}};
}

} // namespace softhfi::mpi
