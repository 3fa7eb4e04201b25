// Derived datatypes: the chosen bytes arrive, and the gaps between them stay as they were.

#include "tests/mpi/check.hpp"

#include <algorithm>

namespace softhfi::mpi {
namespace {

enum class Receive : uint8_t { posted, claimed, claimed_nonblocking };

// Sends one element of the type around the ring. `chosen` says which bytes it covers.
void circulate(const World &world, MPI_Datatype type, size_t extent, auto chosen,
               Receive how = Receive::posted) {
    MPI_Type_commit(&type);
    const Bytes out = pattern(extent, world.rank);
    Bytes in(extent, 7);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(out.data(), 1, type, world.next(), 0, world.comm, &request);
    if (how != Receive::posted) {
        MPI_Message claim = MPI_MESSAGE_NULL;
        MPI_Mprobe(world.previous(), 0, world.comm, &claim, MPI_STATUS_IGNORE);
        MPI_Status status;
        if (how == Receive::claimed) {
            MPI_Mrecv(in.data(), 1, type, &claim, &status);
        } else {
            MPI_Request receive = MPI_REQUEST_NULL;
            MPI_Imrecv(in.data(), 1, type, &claim, &receive);
            wait_for(receive, &status);
        }
        expect(status.MPI_SOURCE == world.previous() && count_of(status, type) == 1 &&
                   claim == MPI_MESSAGE_NULL,
               "the status of the claimed message");
    } else {
        MPI_Recv(in.data(), 1, type, world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
    }
    wait_for(request);
    MPI_Type_free(&type);

    Bytes wanted = pattern(extent, world.previous());
    for (size_t at = 0; at < extent; ++at)
        if (!chosen(at))
            wanted[at] = 7;
    expect(in == wanted, "the type's bytes, and its gaps untouched");
}

// A few long blocks may travel as a list of buffers, and many short ones are packed.
void strided(const World &world, Receive how) {
    for (const int size : protocol_sizes) {
        for (const int blocks : {2, size / 4}) {
            const int block = size / blocks;
            const int stride = block + 3;
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_vector(blocks, block, stride, MPI_BYTE, &type);
            const auto chosen = [&](size_t at) { return static_cast<int>(at) % stride < block; };
            circulate(world, type, static_cast<size_t>(blocks) * stride, chosen, how);
        }
    }
}

void structure(const World &world) {
    const int lengths[] = {1, 3, 9000};
    const MPI_Aint offsets[] = {0, 8, 32};
    const MPI_Datatype members[] = {MPI_BYTE, MPI_INT32_T, MPI_UINT64_T};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(3, lengths, offsets, members, &type);
    circulate(world, type, 32 + 72'000,
              [](size_t at) { return at == 0 || (at >= 8 && at < 20) || at >= 32; });
}

void subarray(const World &world) {
    const int whole[] = {600, 500};
    const int part[] = {400, 300};
    const int corner[] = {100, 50};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_BYTE, &type);
    circulate(world, type, size_t{600} * 500, [](size_t at) {
        return at / 500 >= 100 && at / 500 < 500 && at % 500 >= 50 && at % 500 < 350;
    });
}

// The two sides need only agree on the sequence of elements.
void gathered_to_contiguous(const World &world) {
    constexpr int count = 50'000;
    MPI_Datatype every_other = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    std::vector<int> out(size_t{2} * count);
    std::ranges::generate(out, [next = world.rank]() mutable { return next++; });
    std::vector<int> in(count);
    MPI_Sendrecv(out.data(), 1, every_other, world.next(), 0, in.data(), count, MPI_INT,
                 world.previous(), 0, world.comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&every_other);
    for (int i = 0; i < count; ++i)
        expect(in[i] == world.previous() + 2 * i, "every other number");
}

// The message ends inside an element of a type that swaps its two parts, and has no gap.
void claimed_in_part(const World &world) {
    const int offsets[] = {1, 0};
    MPI_Datatype swapped = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 1, offsets, MPI_INT, &swapped);
    MPI_Type_commit(&swapped);
    const int out[] = {1, 2, 3};
    std::vector<int> in(6, 7);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(out, 3, MPI_INT, world.next(), 5, world.comm, &request);
    MPI_Message claim = MPI_MESSAGE_NULL;
    MPI_Mprobe(world.previous(), 5, world.comm, &claim, MPI_STATUS_IGNORE);
    MPI_Mrecv(in.data(), 3, swapped, &claim, MPI_STATUS_IGNORE);
    wait_for(request);
    MPI_Type_free(&swapped);
    expect(in == std::vector{2, 1, 7, 3, 7, 7}, "three values in their places");
}

// A predefined type has a gap too, when it is padded.
void claimed_pairs(const World &world) {
    struct Pair {
        double value;
        int index;
    };
    const Pair out[] = {{0.5, 1}, {1.5, 2}};
    Pair in[2]{};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(out, 2, MPI_DOUBLE_INT, world.next(), 0, world.comm, &request);
    MPI_Message claim = MPI_MESSAGE_NULL;
    MPI_Mprobe(world.previous(), 0, world.comm, &claim, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 2, MPI_DOUBLE_INT, &claim, MPI_STATUS_IGNORE);
    wait_for(request);
    expect(in[0].index == 1 && in[1].value == 1.5 && in[1].index == 2, "both pairs");
}

} // namespace

Cases datatype_cases() {
    return {{"datatype.vector", [](const World &world) { strided(world, Receive::posted); }},
            {"datatype.mrecv", [](const World &world) { strided(world, Receive::claimed); }},
            {"datatype.mrecv_part", claimed_in_part},
            {"datatype.mrecv_pairs", claimed_pairs},
            {"datatype.imrecv",
             [](const World &world) { strided(world, Receive::claimed_nonblocking); }},
            {"datatype.struct", structure},
            {"datatype.subarray", subarray},
            {"datatype.unlike", gathered_to_contiguous}};
}

} // namespace softhfi::mpi
