// Collectives, whose algorithms mix many peers and sizes at once.

#include "tests/mpi/check.hpp"

#include <set>

namespace softhfi::mpi {
namespace {

// One block for each rank, end to end.
Bytes blocks_of(const World &world, auto block_for) {
    Bytes all;
    for (int rank = 0; rank < world.size; ++rank) {
        const Bytes block = block_for(rank);
        all.insert(all.end(), block.begin(), block.end());
    }
    return all;
}

void broadcast(const World &world) {
    for (const int size : protocol_sizes) {
        for (int root = 0; root < world.size; ++root) {
            Bytes data = pattern(size, world.rank);
            MPI_Bcast(data.data(), size, MPI_BYTE, root, world.comm);
            expect(data == pattern(size, root), "the root's data");
        }
    }
}

void gather_and_scatter(const World &world) {
    for (const int size : protocol_sizes) {
        const Bytes mine = pattern(size, world.rank);
        const Bytes everyones = blocks_of(world, [&](int rank) { return pattern(size, rank); });
        Bytes all(everyones.size());
        MPI_Gather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, 1, world.comm);
        expect(world.rank != 1 || all == everyones, "every rank's block at the root");
        Bytes returned(size);
        MPI_Scatter(all.data(), size, MPI_BYTE, returned.data(), size, MPI_BYTE, 1, world.comm);
        expect(returned == mine, "our own block back");
        MPI_Allgather(mine.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, world.comm);
        expect(all == everyones, "every rank's block");
    }
}

// Each pair of ranks has a size of its own.
void all_to_all(const World &world) {
    for (int round = 0; round < 4; ++round) {
        const auto size_with = [&](int rank) {
            return protocol_sizes[(world.rank + rank + round) % 4];
        };
        std::vector<int> sizes;
        std::vector<int> offsets{0};
        for (int rank = 0; rank < world.size; ++rank)
            offsets.push_back(offsets.back() + sizes.emplace_back(size_with(rank)));
        const Bytes out = blocks_of(
            world, [&](int to) { return pattern(size_with(to), world.rank * world.size + to); });
        Bytes in(out.size());
        MPI_Alltoallv(out.data(), sizes.data(), offsets.data(), MPI_BYTE, in.data(), sizes.data(),
                      offsets.data(), MPI_BYTE, world.comm);
        const Bytes wanted = blocks_of(world, [&](int from) {
            return pattern(size_with(from), from * world.size + world.rank);
        });
        expect(in == wanted, "what each rank sent to this one");
    }
}

void reductions(const World &world) {
    for (const int size : protocol_sizes) {
        const int count = size / 8;
        const auto multiples_of = [&](int64_t factor) {
            std::vector<int64_t> numbers(count);
            for (int i = 0; i < count; ++i)
                numbers[i] = factor * (i + 1);
            return numbers;
        };
        const auto sum_to = [](int64_t last) { return last * (last + 1) / 2; };
        const std::vector<int64_t> mine = multiples_of(world.rank + 1);
        std::vector<int64_t> result(count);
        MPI_Allreduce(mine.data(), result.data(), count, MPI_INT64_T, MPI_SUM, world.comm);
        expect(result == multiples_of(sum_to(world.size)), "the sum over all ranks");
        MPI_Scan(mine.data(), result.data(), count, MPI_INT64_T, MPI_SUM, world.comm);
        expect(result == multiples_of(sum_to(world.rank + 1)), "the sum up to this rank");
        MPI_Reduce(mine.data(), result.data(), count, MPI_INT64_T, MPI_MAX, 0, world.comm);
        expect(world.rank != 0 || result == multiples_of(world.size), "the last rank's numbers");
    }
}

void overlapping(const World &world) {
    std::vector<Bytes> data;
    std::vector<MPI_Request> requests;
    for (const int size : protocol_sizes)
        MPI_Ibcast(data.emplace_back(pattern(size, world.rank)).data(), size, MPI_BYTE,
                   size % world.size, world.comm, &requests.emplace_back());
    int ranks = 1;
    MPI_Iallreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, world.comm, &requests.emplace_back());
    wait_for(requests);
    expect(ranks == world.size, "a count of the ranks");
    for (const Bytes &received : data)
        expect(received == pattern(received.size(), received.size() % world.size), "its root's");
}

// Ranks are numbered backwards in each half, so a wrong table of addresses would show.
void split(const World &world) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(world.comm, world.rank % 2, -world.rank, &half);
    std::vector<int> wanted;
    for (int rank = world.size - 1; rank >= 0; --rank)
        if (rank % 2 == world.rank % 2)
            wanted.push_back(rank);
    std::vector<int> members(wanted.size());
    MPI_Allgather(&world.rank, 1, MPI_INT, members.data(), 1, MPI_INT, half);
    expect(members == wanted, "this half's ranks, backwards");
    MPI_Comm_free(&half);
}

// Each rank names three edges of the next rank and one of its own, so that what it must tell its
// peers differs in length from what it tells itself.
void distributed_graph(const World &world) {
    const int sources[] = {world.next(), world.rank};
    const int degrees[] = {3, 1};
    const int beyond = (world.next() + 1) % world.size;
    const int destinations[] = {world.next(), beyond, beyond, world.rank};
    const int weights[] = {10, 20, 30, 40};
    using Ends = std::multiset<std::pair<int, int>>;
    for (int round = 0; round < 100; ++round) {
        const bool weighted = round % 2 == 0;
        const int *volatile given =
            weighted ? weights : MPI_UNWEIGHTED; // which GCC must not follow
        // Open MPI 4 can hang on its own transport too, once one communicator has made many graphs.
        MPI_Comm parent = MPI_COMM_NULL;
        MPI_Comm_dup(world.comm, &parent);
        MPI_Comm graph = MPI_COMM_NULL;
        MPI_Dist_graph_create(parent, 2, sources, degrees, destinations, given, MPI_INFO_NULL, 0,
                              &graph);
        int in = 0, out = 0, has_weights = 0;
        MPI_Dist_graph_neighbors_count(graph, &in, &out, &has_weights);
        expect(in == 4 && out == 4 && (has_weights != 0) == weighted, "four edges each way");
        int ranks[2][4]{}, found[2][4]{};
        MPI_Dist_graph_neighbors(graph, 4, ranks[0], found[0], 4, ranks[1], found[1]);
        MPI_Comm_free(&graph);
        MPI_Comm_free(&parent);
        for (const int side : {0, 1}) {
            const int twice = side == 0 ? world.previous() : world.next();
            const int scale = weighted ? 10 : 0;
            Ends ends;
            for (int i = 0; i < 4; ++i)
                ends.emplace(ranks[side][i], weighted ? found[side][i] : 0);
            expect(ends == Ends{{world.rank, scale},
                                {twice, 2 * scale},
                                {twice, 3 * scale},
                                {world.rank, 4 * scale}},
                   "the neighbours and weights that were named");
        }
    }
}

} // namespace

Cases collective_cases() {
    return {{"collective.dist_graph", distributed_graph},
            {"collective.broadcast", broadcast},
            {"collective.gather", gather_and_scatter},
            {"collective.alltoall", all_to_all},
            {"collective.reduce", reductions},
            {"collective.nonblocking", overlapping},
            {"collective.split", split}};
}

} // namespace softhfi::mpi
