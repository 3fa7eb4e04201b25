/* MPI ranks on one machine share one catalogue of points and one accelerator, which counts the
 * pairs by their angle. MPI carries only the region's handle, the port's number, and barriers.
 *
 *     mpicc cxl_shared.c -o cxl_shared $(pkg-config --cflags --libs softhfi) -lm
 *     softhfi run -- mpirun -n 2 ./cxl_shared */
#include <inttypes.h>
#include <math.h>
#include <mpi.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_ext_softhfi.h>
#include <softhfi/pairs.h>
#include <stdio.h>
#include <string.h>

enum { points = 2000, bins = 4 };
static const double edge_degrees[bins + 1] = {0, 10, 30, 90, 180};

/* Each rank maps this at an address of its own, so it must hold no pointers. */
struct Shared {
    double catalogue[points][3];
    double edges[bins + 1];
    struct softhfi_pairs_bin results[][bins]; /* a row for each rank */
};

static struct fi_softhfi_cxl_ops *cxl;

static void check(ssize_t result, const char *what) {
    if (result >= 0)
        return;
    const char *why = cxl != NULL ? cxl->last_error() : "";
    fprintf(stderr, "cxl_shared: %s: %s\n", what, *why != '\0' ? why : fi_strerror((int)-result));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Rank 0 opens the region and starts the accelerator. The others attach both. */
static void share(struct fid_domain *domain, struct fid_cq *cq, int rank, int ranks,
                  struct softhfi_region **region, struct softhfi_accel **accel) {
    char handle[SOFTHFI_HANDLE_BYTES];
    int port = 0;
    if (rank == 0) {
        const struct softhfi_region_attr attr = {
            .size = sizeof attr,
            .length = sizeof(struct Shared) + sizeof(struct softhfi_pairs_bin[bins]) * ranks};
        check(cxl->region_open(domain, &attr, region), "opening the region");
        check(cxl->region_handle(*region, handle, sizeof handle), "sharing the region");
        check(cxl->accel_open(*region, NULL, cq, accel), "starting the accelerator");
        port = (*accel)->port;
    }
    MPI_Bcast(handle, sizeof handle, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Bcast(&port, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank != 0) {
        check(cxl->region_attach(domain, handle, region), "attaching the region");
        check(cxl->accel_attach(*region, port, cq, accel), "attaching the accelerator");
    }
}

/* Each rank writes its part of a spiral that covers the sphere evenly. */
static void fill(struct Shared *shared, int rank, int ranks) {
    for (int index = points * rank / ranks; index < points * (rank + 1) / ranks; ++index) {
        const double z = 1 - (2.0 * index + 1) / points;
        const double longitude = index * M_PI * (3 - sqrt(5));
        shared->catalogue[index][0] = sqrt(1 - z * z) * cos(longitude);
        shared->catalogue[index][1] = sqrt(1 - z * z) * sin(longitude);
        shared->catalogue[index][2] = z;
    }
    for (int edge = 0; rank == 0 && edge <= bins; ++edge) /* as squared chords */
        shared->edges[edge] = 2 - 2 * cos(edge_degrees[edge] * M_PI / 180);
}

/* Each rank's job reads the whole catalogue, and counts that rank's slices of the pairs. */
static void count(struct softhfi_accel *accel, struct fid_cq *cq, struct Shared *shared, int rank,
                  int ranks) {
    const uint64_t first = (uint64_t)SOFTHFI_PAIRS_SLICES * rank / ranks;
    const uint64_t end = (uint64_t)SOFTHFI_PAIRS_SLICES * (rank + 1) / ranks;
    const struct iovec buffers[SOFTHFI_PAIRS_BUFFERS] = {
        [SOFTHFI_PAIRS_EDGES] = {shared->edges, sizeof shared->edges},
        [SOFTHFI_PAIRS_RESULT] = {shared->results[rank], sizeof shared->results[rank]},
        [SOFTHFI_PAIRS_POINTS_A] = {shared->catalogue, sizeof shared->catalogue}};
    const uint64_t parameters[SOFTHFI_PAIRS_PARAMETERS] = {
        [SOFTHFI_PAIRS_FIRST_SLICE] = first, [SOFTHFI_PAIRS_SLICE_COUNT] = end - first};
    const struct softhfi_job job = {.size = sizeof job,
                                    .kernel = SOFTHFI_PAIRS_KERNEL,
                                    .buffers = buffers,
                                    .buffer_count = SOFTHFI_PAIRS_BUFFERS,
                                    .parameters = parameters,
                                    .parameter_count = SOFTHFI_PAIRS_PARAMETERS};
    struct fi_cq_entry completion;
    check(cxl->submit(accel, &job), "submitting the job");
    check(fi_cq_sread(cq, &completion, 1, NULL, -1), "the job");
}

static void report(const struct Shared *shared, int ranks) {
    for (int bin = 0; bin < bins; ++bin) {
        uint64_t pairs = 0;
        for (int rank = 0; rank < ranks; ++rank)
            pairs += shared->results[rank][bin].pairs;
        printf("%g to %g degrees: %" PRIu64 " pairs\n", edge_degrees[bin], edge_degrees[bin + 1],
               pairs);
    }
}

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    struct fi_info *hints = fi_allocinfo();
    struct fi_info *info = NULL;
    struct fid_fabric *fabric = NULL;
    struct fid_domain *domain = NULL;
    struct fid_cq *cq = NULL;
    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC};
    hints->fabric_attr->prov_name = strdup("softhfi");
    check(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "finding SoftHFI");
    check(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
    check(fi_domain(fabric, info, &domain, NULL), "fi_domain");
    check(fi_cq_open(domain, &cq_attr, &cq, NULL), "fi_cq_open");
    check(fi_open_ops(&domain->fid, FI_SOFTHFI_CXL_OPS, 0, (void **)&cxl, NULL), "fi_open_ops");

    struct softhfi_region *region = NULL;
    struct softhfi_accel *accel = NULL;
    share(domain, cq, rank, ranks, &region, &accel);
    fill(region->base, rank, ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    count(accel, cq, region->base, rank, ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1) /* Any rank can read every result, even after rank 0 has closed. */
        report(region->base, ranks);

    fi_close(&accel->fid);
    fi_close(&region->fid);
    fi_close(&cq->fid);
    fi_close(&domain->fid);
    fi_close(&fabric->fid);
    fi_freeinfo(info);
    fi_freeinfo(hints);
    return MPI_Finalize();
}
