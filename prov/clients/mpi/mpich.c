// MPICH's MPI_Dist_graph_create probes for a message from any source, and then receives from any
// source. When a rank's messages to itself take another path than its peers', as they do under our
// settings, the two calls can find different messages, and the graph is wrong.
//
// This version sends each edge to both of its ends with MPI_Alltoallv. Every rank then knows its
// own neighbours, and calls MPI_Dist_graph_create_adjacent.

#include "prov/clients/mpi/library.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

// NOLINTBEGIN(readability-identifier-naming): MPI has chosen these names.

// MPICH's ABI.
enum { success = 0, err_no_mem = 34, mpi_int = 0x4c000405 };

int PMPI_Alltoall(const int *out, int out_count, int out_type, int *in, int in_count, int in_type,
                  Handle comm);
int PMPI_Alltoallv(const void *out, const int *out_counts, const int *out_starts, int out_type,
                   void *in, const int *in_counts, const int *in_starts, int in_type, Handle comm);
int PMPI_Comm_call_errhandler(Handle comm, int error);
int PMPI_Comm_size(Handle comm, int *size);
int PMPI_Comm_test_inter(Handle comm, int *is_inter);
int PMPI_Dist_graph_create_adjacent(Handle comm, int in_degree, const int *sources,
                                    const int *source_weights, int out_degree,
                                    const int *destinations, const int *destination_weights,
                                    Handle info, int reorder, Handle *graph);

// The edges that one rank names, as the call gives them.
struct Edges {
    int count; // of sources
    const int *sources;
    const int *degrees;
    const int *destinations;
    const int *weights;
    bool weighted;
};

// An edge, as one of its ends sees it.
struct End {
    int outgoing;
    int neighbour;
    int weight;
};
enum { end_ints = sizeof(struct End) / sizeof(int) };

// The ends that a rank sends to all ranks, or receives from them. Counts and starts are in ints.
struct Exchange {
    int *counts;
    int *starts;
    struct End *ends;
    int total; // of ends
};

static bool are_valid(const struct Edges *edges, int ranks) {
    if (edges->count < 0 ||
        (edges->count > 0 && (edges->sources == NULL || edges->degrees == NULL)))
        return false;
    size_t edge = 0;
    for (int i = 0; i < edges->count; ++i) {
        if (edges->sources[i] < 0 || edges->sources[i] >= ranks || edges->degrees[i] < 0)
            return false;
        for (int j = 0; j < edges->degrees[i]; ++j, ++edge)
            if (edges->destinations == NULL || edges->destinations[edge] < 0 ||
                edges->destinations[edge] >= ranks ||
                (edges->weighted && (edges->weights == NULL || edges->weights[edge] < 0)))
                return false;
    }
    return true;
}

// Counts an end for its rank, and stores it too once the ends have been allocated.
static void add_end(struct Exchange *out, int rank, struct End end) {
    if (out->ends != NULL)
        out->ends[(out->starts[rank] + out->counts[rank]) / end_ints] = end;
    out->counts[rank] += end_ints;
}

static void sort_ends(const struct Edges *edges, int ranks, struct Exchange *out) {
    for (int rank = 0; rank < ranks; ++rank)
        out->counts[rank] = 0;
    size_t edge = 0;
    for (int i = 0; i < edges->count; ++i)
        for (int j = 0; j < edges->degrees[i]; ++j, ++edge) {
            const int weight = edges->weighted ? edges->weights[edge] : 0;
            add_end(out, edges->sources[i], (struct End){1, edges->destinations[edge], weight});
            add_end(out, edges->destinations[edge], (struct End){0, edges->sources[i], weight});
        }
}

static bool allocate_ends(struct Exchange *exchange, int ranks) {
    int64_t ints = 0;
    for (int rank = 0; rank < ranks; ints += exchange->counts[rank++])
        exchange->starts[rank] = (int)ints;
    exchange->total = (int)(ints / end_ints);
    exchange->ends = ints <= INT_MAX ? calloc(exchange->total + 1, sizeof(struct End)) : NULL;
    return exchange->ends != NULL;
}

static int out_of_memory(Handle comm) {
    REAL(PMPI_Comm_call_errhandler)(comm, err_no_mem);
    return err_no_mem;
}

static int exchange_ends(Handle comm, int ranks, const struct Edges *edges, struct Exchange *out,
                         struct Exchange *in) {
    sort_ends(edges, ranks, out);
    const int error = REAL(PMPI_Alltoall)(out->counts, 1, mpi_int, in->counts, 1, mpi_int, comm);
    if (error != success)
        return error;
    if (!allocate_ends(out, ranks) || !allocate_ends(in, ranks))
        return out_of_memory(comm);
    sort_ends(edges, ranks, out);
    return REAL(PMPI_Alltoallv)(out->ends, out->counts, out->starts, mpi_int, in->ends, in->counts,
                                in->starts, mpi_int, comm);
}

static int create_from_ends(Handle comm, const struct Edges *edges, const struct Exchange *in,
                            Handle info, int reorder, Handle *graph) {
    int *neighbours = calloc(2 * (size_t)in->total + 1, sizeof(int));
    if (neighbours == NULL)
        return out_of_memory(comm);
    int *weights = neighbours + in->total;
    int sources = 0;
    for (int i = 0; i < in->total; ++i)
        sources += in->ends[i].outgoing ? 0 : 1;
    int next[] = {0, sources}; // the sources come first, and then the destinations
    for (int i = 0; i < in->total; ++i) {
        const int place = next[in->ends[i].outgoing]++;
        neighbours[place] = in->ends[i].neighbour;
        weights[place] = in->ends[i].weight;
    }
    const int error = REAL(PMPI_Dist_graph_create_adjacent)(
        comm, sources, neighbours, edges->weighted ? weights : edges->weights, in->total - sources,
        neighbours + sources, edges->weighted ? weights + sources : edges->weights, info, reorder,
        graph);
    free(neighbours);
    return error;
}

static int create_graph(Handle comm, int ranks, const struct Edges *edges, Handle info, int reorder,
                        Handle *graph) {
    const size_t row = ranks;
    int *table = calloc(4 * row, sizeof(int));
    if (table == NULL)
        return out_of_memory(comm);
    struct Exchange out = {table, table + row};
    struct Exchange in = {table + 2 * row, table + 3 * row};
    int error = exchange_ends(comm, ranks, edges, &out, &in);
    if (error == success)
        error = create_from_ends(comm, edges, &in, info, reorder, graph);
    free(in.ends);
    free(out.ends);
    free(table);
    return error;
}

// MPICH's own function is left to report bad arguments.
EXPORTED int PMPI_Dist_graph_create(Handle comm, int count, const int *sources, const int *degrees,
                                    const int *destinations, const int *weights, Handle info,
                                    int reorder, Handle *graph) {
    int ranks = 0;
    int is_inter = 0;
    if (mpi_abi() == abi_mpich && REAL(PMPI_Comm_size)(comm, &ranks) == success &&
        REAL(PMPI_Comm_test_inter)(comm, &is_inter) == success && !is_inter) {
        const int *unweighted = *(const int **)mpi_variable("MPI_UNWEIGHTED");
        const struct Edges edges = {count,        sources, degrees,
                                    destinations, weights, weights != unweighted};
        if (are_valid(&edges, ranks))
            return create_graph(comm, ranks, &edges, info, reorder, graph);
    }
    return REAL(PMPI_Dist_graph_create)(comm, count, sources, degrees, destinations, weights, info,
                                        reorder, graph);
}

EXPORTED int MPI_Dist_graph_create(Handle comm, int count, const int *sources, const int *degrees,
                                   const int *destinations, const int *weights, Handle info,
                                   int reorder, Handle *graph) {
    return PROFILER_OR(PMPI_Dist_graph_create, MPI_Dist_graph_create)(
        comm, count, sources, degrees, destinations, weights, info, reorder, graph);
}

// NOLINTEND(readability-identifier-naming)
