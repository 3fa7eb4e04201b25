/* Shares an array with the device of cxl_device.c, through an ordinary pointer.
 *
 *     cc cxl_host.c -o cxl_host $(pkg-config --cflags --libs softhfi)
 *     softhfi run -- ./cxl_host ./cxl_device */
#include <inttypes.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_ext_softhfi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { count = 10000 };

struct Shared {
    uint64_t numbers[count];
    uint64_t total;
};

static struct fi_softhfi_cxl_ops *cxl;

static void check(ssize_t result, const char *what) {
    if (result >= 0)
        return;
    const char *why = cxl != NULL ? cxl->last_error() : "";
    fprintf(stderr, "cxl_host: %s: %s\n", what, *why != '\0' ? why : fi_strerror((int)-result));
    exit(1);
}

static void add_up(struct softhfi_accel *accel, struct fid_cq *cq, struct Shared *shared) {
    const struct iovec buffers[] = {{shared->numbers, sizeof shared->numbers},
                                    {&shared->total, sizeof shared->total}};
    const struct softhfi_job job = {
        .size = sizeof job, .kernel = "sum", .buffers = buffers, .buffer_count = 2};
    struct fi_cq_entry completion;
    shared->total = 0;
    check(cxl->submit(accel, &job), "submitting the job");
    check(fi_cq_sread(cq, &completion, 1, NULL, -1), "the job");
    printf("total %" PRIu64 "\n", shared->total);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: cxl_host DEVICE_PROGRAM\n", stderr);
        return 2;
    }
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
    const struct softhfi_region_attr region_attr = {sizeof region_attr, sizeof(struct Shared), 0};
    const struct softhfi_accel_attr accel_attr = {.size = sizeof accel_attr, .program = argv[1]};
    check(cxl->region_open(domain, &region_attr, &region), "opening the region");
    check(cxl->accel_open(region, &accel_attr, cq, &accel), "starting the device");

    struct Shared *shared = region->base;
    for (int index = 0; index < count; ++index)
        shared->numbers[index] = index;
    add_up(accel, cq, shared);
    shared->numbers[0] = 5000; /* this store takes the page's lines out of the device's cache */
    add_up(accel, cq, shared);

    fi_close(&accel->fid);
    fi_close(&region->fid);
    fi_close(&cq->fid);
    fi_close(&domain->fid);
    fi_close(&fabric->fid);
    fi_freeinfo(info);
    fi_freeinfo(hints);
    return 0;
}
