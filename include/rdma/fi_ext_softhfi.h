/* SoftHFI's extensions to libfabric: a region of memory that the host shares coherently with
 * emulated CXL devices, and accelerators that compute from it. See fi_softhfi_cxl(3).
 *
 *     struct fi_softhfi_cxl_ops *cxl;
 *     fi_open_ops(&domain->fid, FI_SOFTHFI_CXL_OPS, 0, (void **)&cxl, NULL);
 *
 * Calls return 0 or a negative FI_E* number, and any thread may make them. A structure that begins
 * with `size` may grow: set that to its sizeof. A field left zero takes its default. */
#ifndef FI_EXT_SOFTHFI_H
#define FI_EXT_SOFTHFI_H

#include <rdma/fabric.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FI_SOFTHFI_CXL_OPS "softhfi_cxl_v1"

/* The host touches only what it has acquired, and userfaultfd is not needed. */
#define SOFTHFI_REGION_EXPLICIT (1ULL << 0)

struct softhfi_region_attr {
    size_t size;
    size_t length; /* in bytes; rounded up to whole pages, which cost nothing until touched */
    uint64_t flags;
};

/* Its memory starts as zeros. Close it with fi_close(), after its accelerators and mappings. */
struct softhfi_region {
    struct fid fid;
    void *base; /* differs among the hosts that share it */
    size_t length;
    uint64_t flags; /* those that it was opened with */
};

/* Room for a region's handle, which is a printable string. */
#define SOFTHFI_HANDLE_BYTES 64

/* A device's own memory, behind a pointer. fi_close() writes the host's stores back. If the device
 * has died without some, it gives -FI_EIO, and a second call closes the mapping. */
struct softhfi_memory {
    struct fid fid;
    void *base;
    size_t length;
};

/* The Flex Bus port trains as plain PCIe: it carries CXL.io alone, and its device uses DMA. */
#define SOFTHFI_PORT_PCIE (1ULL << 0)

struct softhfi_port_attr {
    size_t size;
    uint64_t flags;
    uint32_t lanes;    /* 1, 2, 4, 8 or 16 (the default) */
    uint32_t rate_gts; /* 8, 16 or 32 (the default) */
    uint64_t credits;  /* messages that a channel may have in flight: 1 to 1024 (the default) */
    double error_rate; /* the share of flits that are damaged, up to 0.25 */
    uint64_t seed;     /* chooses those flits */

    /* These change only modelled time: see softhfi_cxl_time(7). */
    uint64_t requests;    /* that the device has in flight: 1 to 1024 (the default) */
    double port_ns;       /* through one port and back; default 21 */
    double wire_ns;       /* along the wire and back; default 15 */
    double memory_ns;     /* from a request's arrival until memory answers; default 110 */
    double dma_ns;        /* to start a chain of DMA descriptors and report its end; default 360 */
    double descriptor_ns; /* from one descriptor to the next; default 16.5 */
};

/* The time that work would take on a real link. The causes add up to the total. */
struct softhfi_time {
    size_t size; /* set by the caller */
    double total_ns;
    double latency_ns;   /* crossing the link, and waiting for memory */
    double transfer_ns;  /* waiting for the wire */
    double requests_ns;  /* waiting because too many requests are in flight */
    double credits_ns;   /* waiting for credits */
    double snoops_ns;    /* waiting for other devices' snoops, and answering the host's */
    double evictions_ns; /* making room in the cache, and flushing it */
    double retries_ns;   /* sending damaged flits again */
    double dma_ns;       /* the DMA engine's own time */
    double compute_ns;   /* what the kernel declared */
};

enum softhfi_power { SOFTHFI_POWER_ACTIVE, SOFTHFI_POWER_L1, SOFTHFI_POWER_L2 };

struct softhfi_arbiter_attr {
    size_t size;
    uint32_t io_weight; /* flits in a turn: 1 (the default) to 255 */
    uint32_t cachemem_weight;
    uint32_t io_power; /* the softhfi_power that each link layer asks for, until it has traffic */
    uint32_t cachemem_power;
};

/* What CXL.io and CXL.mem reach on a device. */
enum softhfi_space {
    SOFTHFI_SPACE_CONFIG,    /* 4096 bytes of PCIe configuration, with the DVSECs */
    SOFTHFI_SPACE_REGISTERS, /* 4096 bytes that mean what the device says */
    SOFTHFI_SPACE_MEMORY,    /* the device's own memory */
    SOFTHFI_SPACE_DURABLE    /* the same, but a write returns once it is in the device's file */
};

enum softhfi_trace_format { SOFTHFI_TRACE_TEXT, SOFTHFI_TRACE_JSON };

#define SOFTHFI_ALL_PORTS (-1)

struct softhfi_counter {
    const char *name; /* static */
    uint64_t value;
};

struct softhfi_accel_info {
    char name[64];
    char description[192];
    char kernels[256]; /* their names, with commas between */
};

struct softhfi_accel_attr {
    size_t size;
    const char *name;    /* from accel_list(); "opencl" is the first "opencl:N"; default "cpu" */
    size_t threads;      /* default: one for each CPU that the caller may run on */
    size_t cache_bytes;  /* default 256 KiB */
    const char *program; /* the path of your own device, to start in place of `softhfi accel` */
    const struct softhfi_port_attr *port;
};

/* fi_close() takes back the device's modified lines and ends its process. Jobs that have not
 * completed never will. After accel_attach(), it only cancels this host's jobs. */
struct softhfi_accel {
    struct fid fid;
    int port;
    pid_t pid;
};

/* In the flags of a job's completion. An error without it, and with a null op_context, says that
 * the device has died and that the results of completed jobs are poisoned. */
#define SOFTHFI_JOB (1ULL << 60)

/* The arrays are copied by submit(). The buffers are the device's until the job completes. */
struct softhfi_job {
    size_t size;
    const char *kernel;
    const struct iovec *buffers; /* up to 16, each within the region or empty */
    size_t buffer_count;
    const uint64_t *parameters; /* up to 16 */
    size_t parameter_count;
    void *context; /* the completion's op_context */
};

struct fi_softhfi_cxl_ops {
    size_t size;

    /* Why this thread's last failed call failed, in words. */
    const char *(*last_error)(void);

    /* Gives -FI_EPERM where userfaultfd is forbidden, unless the region is explicit. */
    int (*region_open)(struct fid_domain *domain, const struct softhfi_region_attr *attr,
                       struct softhfi_region **region);
    /* Takes a range from the devices and keeps it until a release with the same arguments. `access`
     * is FI_READ, which lets devices go on reading, or includes FI_WRITE. Ranges may overlap.
     * Gives -FI_EIO if the range is poisoned. */
    int (*acquire)(struct softhfi_region *region, const void *start, size_t length,
                   uint64_t access);
    int (*release)(struct softhfi_region *region, const void *start, size_t length,
                   uint64_t access);
    /* The offsets of the 64-byte lines that dead devices had modified. Here and in the other
     * lists, *count gives the room in the array and returns the number that exist. */
    int (*poisoned)(struct softhfi_region *region, uint64_t *offsets, size_t *count);
    int (*clear_poison)(struct softhfi_region *region, const void *start, size_t length);
    int (*counters)(struct softhfi_region *region, int port, struct softhfi_counter *counters,
                    size_t *count);
    /* Writes a line for each message to a copy of `fd`, until called again; -1 stops. */
    int (*trace)(struct softhfi_region *region, int fd, enum softhfi_trace_format format);

    /* Takes one of the region's 8 ports. Give *fd, which is close-on-exec, to the process that will
     * call softhfi_device_open(), and close your copy. `attr` may be null. */
    int (*port_open)(struct softhfi_region *region, const struct softhfi_port_attr *attr, int *port,
                     int *fd);
    /* Takes back the device's modified lines, and frees the port. */
    int (*port_close)(struct softhfi_region *region, int port);
    int (*port_arbiter)(struct softhfi_region *region, int port,
                        const struct softhfi_arbiter_attr *attr);
    int (*port_read)(struct softhfi_region *region, int port, enum softhfi_space space,
                     uint64_t offset, void *into, size_t length);
    int (*port_write)(struct softhfi_region *region, int port, enum softhfi_space space,
                      uint64_t offset, const void *from, size_t length);
    /* Rings the device's doorbell, and waits for it to ring ours. A negative timeout never ends. */
    int (*port_ring)(struct softhfi_region *region, int port, uint64_t value);
    int (*port_wait)(struct softhfi_region *region, int port, uint64_t *value, int timeout_ms);

    int (*accel_list)(struct softhfi_accel_info *accelerators, size_t *count);
    /* Starts a device process on a port of the region. `attr` may be null. */
    int (*accel_open)(struct softhfi_region *region, const struct softhfi_accel_attr *attr,
                      struct fid_cq *cq, struct softhfi_accel **accel);
    /* Jobs run one at a time, in order, and each gives one completion or error on the queue.
     * Gives -FI_EAGAIN while 256 are unfinished. */
    int (*submit)(struct softhfi_accel *accel, const struct softhfi_job *job);
    /* The job ends with FI_ECANCELED, unless it finishes first. -FI_ENOENT if it already has. */
    int (*cancel)(struct softhfi_accel *accel, void *context);

    /* The modelled time of the last job that completed with this context. The accelerator keeps
     * those of its last 4096 jobs, and gives -FI_ENOENT for any other. */
    int (*job_time)(struct softhfi_accel *accel, void *context, struct softhfi_time *time);
    /* The modelled time from the port's opening to the device's last doorbell or end of a job. */
    int (*port_time)(struct softhfi_region *region, int port, struct softhfi_time *time);

    /* Gives the string by which other processes of this user, on this machine, attach the region.
     * `size` is the room at `handle`, of which SOFTHFI_HANDLE_BYTES is enough. */
    int (*region_handle)(struct softhfi_region *region, char *handle, size_t size);
    /* Makes this process one more host of a region. Its ports stay with the process that opened
     * it: here trace, accel_open and the port calls but port_time give -FI_EOPNOTSUPP. */
    int (*region_attach)(struct fid_domain *domain, const char *handle,
                         struct softhfi_region **region);
    /* Lets an attached host submit jobs to the accelerator that is on `port`. */
    int (*accel_attach)(struct softhfi_region *region, int port, struct fid_cq *cq,
                        struct softhfi_accel **accel);
    /* Maps all of a device's memory. Gives -FI_EPERM where userfaultfd is forbidden. */
    int (*port_map)(struct softhfi_region *region, int port, struct softhfi_memory **memory);
};

#ifdef __cplusplus
}
#endif

#endif
