// Which receive gets which message: order, wildcards, probes, cancellation and truncation.

#include "tests/mpi/check.hpp"

namespace softhfi::mpi {
namespace {

// Sends in flight whose tags count from 0, and whose sizes cycle through the protocols.
class Burst {
public:
    static constexpr int count = 24;
    static int size_of(int tag) { return protocol_sizes[(count - 1 - tag) % 4]; }
    static Bytes message(int source, int tag) {
        return pattern(size_of(tag), source * count + tag);
    }

    Burst(const World &world, int to, decltype(MPI_Isend) send = MPI_Isend) : requests_(count) {
        for (int tag = 0; tag < count; ++tag)
            send(messages_.emplace_back(message(world.rank, tag)).data(), size_of(tag), MPI_BYTE,
                 to, tag, world.comm, &requests_[tag]);
    }
    Burst(const Burst &) = delete;
    Burst &operator=(const Burst &) = delete;
    ~Burst() { wait_for(requests_); }

private:
    std::vector<Bytes> messages_;
    std::vector<MPI_Request> requests_;
};

MPI_Status receive_from_burst(const World &world, int source, int tag) {
    Bytes data(protocol_sizes[3]);
    MPI_Status status;
    MPI_Recv(data.data(), protocol_sizes[3], MPI_BYTE, source, tag, world.comm, &status);
    data.resize(count_of(status));
    expect(data == Burst::message(status.MPI_SOURCE, status.MPI_TAG), "what the status names");
    return status;
}

void order_across_protocols(const World &world) {
    const Burst burst(world, world.next());
    for (int tag = 0; tag < Burst::count; ++tag)
        expect(receive_from_burst(world, world.previous(), MPI_ANY_TAG).MPI_TAG == tag,
               "no small message to overtake a large one");
}

void tags_in_reverse(const World &world) {
    const Burst burst(world, world.next());
    for (int tag = Burst::count - 1; tag >= 0; --tag)
        expect(receive_from_burst(world, world.previous(), tag).MPI_TAG == tag, "that tag");
}

void any_source(const World &world) {
    const Burst burst(world, 0);
    std::vector<int> next_tag(world.size);
    for (int i = 0; world.rank == 0 && i < world.size * Burst::count; ++i) {
        const MPI_Status status = receive_from_burst(world, MPI_ANY_SOURCE, MPI_ANY_TAG);
        expect(status.MPI_TAG == next_tag.at(status.MPI_SOURCE)++, "each sender's order");
    }
}

// Of the receives that a message fits, it takes the oldest, whatever its wildcards.
void oldest_receive_wins(const World &world) {
    constexpr int count = 16;
    std::vector<int> got(count, -1);
    std::vector<MPI_Request> requests(count);
    for (int i = 0; i < count; ++i)
        MPI_Irecv(&got[i], 1, MPI_INT, i % 2 == 0 ? world.previous() : MPI_ANY_SOURCE,
                  i % 4 < 2 ? 5 : MPI_ANY_TAG, world.comm, &requests[i]);
    MPI_Barrier(world.comm);
    for (int i = 0; i < count; ++i)
        MPI_Send(&i, 1, MPI_INT, world.next(), 5, world.comm);
    wait_for(requests);
    for (int i = 0; i < count; ++i)
        expect(got[i] == i, "receives to fill in the order posted");
}

void communicators_apart(const World &world) {
    World other = world;
    MPI_Comm_dup(world.comm, &other.comm);
    int *largest_tag = nullptr;
    int known = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &largest_tag, &known);
    const int words[] = {1, 2};
    std::vector<MPI_Request> requests(2);
    MPI_Isend(&words[0], 1, MPI_INT, world.next(), *largest_tag, world.comm, requests.data());
    MPI_Isend(&words[1], 1, MPI_INT, world.next(), *largest_tag, other.comm, &requests[1]);
    for (const int which : {1, 0}) {
        int word = 0;
        MPI_Status status;
        MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 which == 1 ? other.comm : world.comm, &status);
        expect(word == words[which], "this communicator's message");
        expect(status.MPI_TAG == *largest_tag, "the largest tag, whole");
    }
    wait_for(requests);
    MPI_Comm_free(&other.comm);
}

void probe(const World &world) {
    const Burst burst(world, world.next());
    for (int tag = 0; tag < Burst::count; ++tag) {
        MPI_Status status;
        int found = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, Burst::count, world.comm, &found, &status);
        expect(found == 0, "no message with a tag that was never sent");
        while (found == 0)
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &found, &status);
        expect(status.MPI_SOURCE == world.previous() && status.MPI_TAG == tag &&
                   count_of(status) == Burst::size_of(tag),
               "the oldest message's envelope");
        receive_from_burst(world, status.MPI_SOURCE, tag);
    }
}

// Claims every message first, then receives them backwards.
void claim_burst(const World &world, decltype(MPI_Isend) send) {
    const Burst burst(world, world.next(), send);
    std::vector<MPI_Message> claims(Burst::count);
    for (int tag = 0; tag < Burst::count; ++tag) {
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.comm, &claims[tag], &status);
        expect(status.MPI_TAG == tag, "a claimed message to be hidden from later probes");
    }
    for (int tag = Burst::count - 1; tag >= 0; --tag) {
        Bytes data(Burst::size_of(tag));
        MPI_Mrecv(data.data(), Burst::size_of(tag), MPI_BYTE, &claims[tag], MPI_STATUS_IGNORE);
        expect(data == Burst::message(world.previous(), tag), "the claimed message");
    }
}

// A synchronous send ends with the matched receive: not with the probe, and not with an earlier
// message's receive.
void synchronous_claims(const World &world) {
    for (const int source : {world.previous(), MPI_ANY_SOURCE}) {
        MPI_Request send = MPI_REQUEST_NULL;
        MPI_Issend(&world.rank, 1, MPI_INT, world.next(), 0, world.comm, &send);
        MPI_Message claim = MPI_MESSAGE_NULL;
        for (int found = 0; found == 0;)
            MPI_Improbe(source, 0, world.comm, &found, &claim, MPI_STATUS_IGNORE);
        MPI_Barrier(world.comm);
        int done = 0;
        MPI_Test(&send, &done, MPI_STATUS_IGNORE);
        expect(done == 0, "a synchronous send to wait for the matched receive");
        MPI_Barrier(world.comm);
        int word = -1;
        MPI_Request receive = MPI_REQUEST_NULL;
        MPI_Imrecv(&word, 1, MPI_INT, &claim, &receive);
        wait_for(send);
        wait_for(receive);
        expect(word == world.previous(), "the claimed message");
    }
}

void cancel_receive(const World &world) {
    int word = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&word, 1, MPI_INT, world.previous(), 0, world.comm, &request);
    MPI_Cancel(&request);
    MPI_Status status;
    wait_for(request, &status);
    int cancelled = 0;
    MPI_Test_cancelled(&status, &cancelled);
    expect(cancelled != 0, "the receive to be cancelled");
    MPI_Barrier(world.comm);
    int later = -1;
    MPI_Sendrecv(&world.rank, 1, MPI_INT, world.next(), 0, &later, 1, MPI_INT, world.previous(), 0,
                 world.comm, MPI_STATUS_IGNORE);
    expect(word == -1 && later == world.previous(), "the message to go to the later receive");
}

// An MPI need not cancel a send, but the message must then arrive.
void cancel_send(const World &world) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Issend(&world.rank, 1, MPI_INT, world.next(), 0, world.comm, &request);
    MPI_Probe(world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
    int word = -1;
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Irecv(&word, 1, MPI_INT, world.previous(), 0, world.comm, &receive);
    MPI_Barrier(world.comm); // every send has been matched, so none can be cancelled
    MPI_Cancel(&request);
    MPI_Status status;
    wait_for(request, &status);
    wait_for(receive);
    int cancelled = 1;
    MPI_Test_cancelled(&status, &cancelled);
    expect(cancelled == 0 && word == world.previous(), "the send to complete");
}

void truncation(const World &world) {
    MPI_Comm_set_errhandler(world.comm, MPI_ERRORS_RETURN);
    const Burst burst(world, world.next());
    for (int tag = 0; tag < Burst::count; ++tag) {
        const int room = Burst::size_of(tag) / 2;
        Bytes data(Burst::size_of(tag), 7);
        const int error = MPI_Recv(data.data(), room, MPI_BYTE, world.previous(), tag, world.comm,
                                   MPI_STATUS_IGNORE);
        expect(class_of(error) == MPI_ERR_TRUNCATE, "MPI_ERR_TRUNCATE");
        expect(Bytes(data.begin() + room, data.end()) == Bytes(room, 7), "nothing past the buffer");
    }
}

} // namespace

Cases matching_cases() {
    return {{"match.order", order_across_protocols},
            {"match.tags", tags_in_reverse},
            {"match.any_source", any_source},
            {"match.oldest_receive", oldest_receive_wins},
            {"match.communicators", communicators_apart},
            {"match.probe", probe},
            {"match.mprobe", [](const World &world) { claim_burst(world, MPI_Isend); }},
            {"match.ssend_mprobe", [](const World &world) { claim_burst(world, MPI_Issend); }},
            {"match.ssend_imrecv", synchronous_claims},
            {"match.cancel", cancel_receive},
            {"match.cancel_send", cancel_send},
            {"match.truncate", truncation}};
}

} // namespace softhfi::mpi
