/* The device's side of a SoftHFI coherent region: a cache of 64-byte lines at the end of an
 * emulated CXL link. Link with -lsofthfi-device. See softhfi_device(3).
 *
 * Calls return 0 or a negative errno value (-ENOTCONN once the host has gone), and any thread may
 * make them. Places in the region are offsets from its start. A structure that begins with `size`
 * may grow: set that to its sizeof. A field left zero takes its default. */
#ifndef SOFTHFI_DEVICE_H
#define SOFTHFI_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define SOFTHFI_LINE_BYTES 64

struct softhfi_device;

struct softhfi_device_attr {
    size_t size;
    size_t cache_bytes;      /* ways x 64 x a power of two; default 256 KiB */
    size_t cache_ways;       /* 1 to 64; default 8 */
    size_t memory_bytes;     /* memory on the device, in whole 4 KiB pages; default none */
    const char *memory_file; /* makes that memory persistent; created if it is missing */
};

/* `fd` is from the host's port_open(), and is closed whatever the result. In a program that
 * accel_open() started, pass -1. `attr` may be null. */
int softhfi_device_open(int fd, const struct softhfi_device_attr *attr,
                        struct softhfi_device **device);
/* Writes modified lines back first. No other call may be in progress. */
int softhfi_device_close(struct softhfi_device *device);
/* Why this thread's last failed call failed, in words. */
const char *softhfi_device_last_error(void);
uint64_t softhfi_device_region_length(const struct softhfi_device *device);

/* ---- Loads and stores. Each line is read or written at one instant, many are in flight at once,
 * and all are done on return. */

enum softhfi_target {
    SOFTHFI_TARGET_CACHED,    /* the region, keeping the lines in the cache */
    SOFTHFI_TARGET_STREAMED,  /* the region, without keeping lines that miss; DMA on PCIe */
    SOFTHFI_TARGET_MEMORY,    /* the device's own memory */
    SOFTHFI_TARGET_REGISTERS, /* the 4096 bytes that the host reaches over CXL.io */
};

int softhfi_device_load(struct softhfi_device *device, enum softhfi_target target, uint64_t offset,
                        void *into, size_t length);
int softhfi_device_store(struct softhfi_device *device, enum softhfi_target target, uint64_t offset,
                         const void *from, size_t length);

enum softhfi_atomic {
    SOFTHFI_ATOMIC_ADD,
    SOFTHFI_ATOMIC_AND,
    SOFTHFI_ATOMIC_OR,
    SOFTHFI_ATOMIC_XOR,
    SOFTHFI_ATOMIC_SWAP,
    SOFTHFI_ATOMIC_COMPARE_SWAP, /* stores only if it finds what *previous held on entry */
};

/* On an aligned integer of 1, 2, 4 or 8 bytes in the region. `previous` may be null, except to
 * compare. */
int softhfi_device_atomic(struct softhfi_device *device, enum softhfi_atomic operation,
                          uint64_t offset, size_t width, uint64_t operand, uint64_t *previous);
/* Evicts the lines of a range, writing back those that are modified. */
int softhfi_device_flush(struct softhfi_device *device, uint64_t offset, uint64_t length);

/* ---- Accesses that overlap. Each start gives a ticket, which poll() or await() takes back when
 * the access has ended, with its error if it failed. Until then its buffer is the library's. */

int softhfi_device_start_load(struct softhfi_device *device, enum softhfi_target target,
                              uint64_t offset, void *into, size_t length, uint64_t *ticket);
int softhfi_device_start_store(struct softhfi_device *device, enum softhfi_target target,
                               uint64_t offset, const void *from, size_t length, uint64_t *ticket);

enum softhfi_dma_direction { SOFTHFI_DMA_FROM_HOST, SOFTHFI_DMA_TO_HOST };

struct softhfi_descriptor {
    uint64_t offset; /* in the region */
    void *buffer;    /* the device's own */
    size_t length;
    uint64_t direction; /* a softhfi_dma_direction */
};

/* On a port that is set to PCIe, gives a chain of descriptors to the DMA engine. It is copied. */
int softhfi_device_start_dma(struct softhfi_device *device, const struct softhfi_descriptor *chain,
                             size_t count, uint64_t *ticket);
/* Returns 1 if the access has ended, and 0 if not. That is decided in modelled time, of which a
 * poll that returns 0 takes 1 ns. */
int softhfi_device_poll(struct softhfi_device *device, uint64_t ticket);
int softhfi_device_await(struct softhfi_device *device, uint64_t ticket);

/* ---- Modelled time: see softhfi_cxl_time(7). The program's own code takes none, unless it says
 * so. Accesses that have been started go on meanwhile. */

int softhfi_device_compute(struct softhfi_device *device, double ns);
/* The modelled time since the device was opened. */
int softhfi_device_clock(struct softhfi_device *device, double *ns);

/* ---- CXL.cache by hand. The values are the opcodes. */

enum softhfi_request {
    SOFTHFI_RD_CURR = 0x01,
    SOFTHFI_RD_OWN = 0x02,
    SOFTHFI_RD_SHARED = 0x03,
    SOFTHFI_RD_ANY = 0x04,
    SOFTHFI_RD_OWN_NO_DATA = 0x05,
    SOFTHFI_ITOM_WR = 0x06,
    SOFTHFI_MEM_WR = 0x07,
    SOFTHFI_CL_FLUSH = 0x08,
    SOFTHFI_CLEAN_EVICT = 0x09,
    SOFTHFI_DIRTY_EVICT = 0x0A,
    SOFTHFI_CLEAN_EVICT_NO_DATA = 0x0B,
    SOFTHFI_WO_WR_INV = 0x0C,
    SOFTHFI_WO_WR_INV_F = 0x0D,
    SOFTHFI_WR_INV = 0x0E,
    SOFTHFI_CACHE_FLUSHED = 0x10,
};

enum softhfi_line_state {
    SOFTHFI_LINE_INVALID,
    SOFTHFI_LINE_SHARED,
    SOFTHFI_LINE_EXCLUSIVE,
    SOFTHFI_LINE_MODIFIED,
};

/* Sends one request and waits until it is done. `bytes` and `length` give the part of the line at
 * `offset` that it reads or writes. Gives -EPERM if the line's state does not allow the request. */
int softhfi_device_request(struct softhfi_device *device, enum softhfi_request request,
                           uint64_t offset, void *bytes, size_t length);
/* Returns the softhfi_line_state of the line at `offset`. */
int softhfi_device_line_state(struct softhfi_device *device, uint64_t offset);

/* ---- CXL.mem. Under host bias, which is how pages start, the host may cache the device's memory,
 * so the device asks it before each access. Under device bias neither happens. */

enum softhfi_bias { SOFTHFI_BIAS_HOST, SOFTHFI_BIAS_DEVICE };

int softhfi_device_bias(struct softhfi_device *device, uint64_t offset, uint64_t length,
                        enum softhfi_bias bias);

/* ---- Doorbells and jobs. A negative timeout waits for ever. One that ends gives -ETIMEDOUT. */

int softhfi_device_ring(struct softhfi_device *device, uint64_t value);
int softhfi_device_wait(struct softhfi_device *device, uint64_t *value, int timeout_ms);

/* The library owns a job, which is valid until it is finished. Its buffers are known to lie within
 * the region. */
struct softhfi_device_job {
    char kernel[32];
    uint32_t buffer_count;
    uint32_t parameter_count;
    struct {
        uint64_t offset;
        uint64_t length;
    } buffers[16];
    uint64_t parameters[16];
};

int softhfi_device_next_job(struct softhfi_device *device, const struct softhfi_device_job **job,
                            int timeout_ms);
/* Nonzero once the host has cancelled the job, or has gone. It costs two loads. */
int softhfi_device_job_cancelled(const struct softhfi_device *device,
                                 const struct softhfi_device_job *job);
/* `error` is 0, or a positive errno value for the host's error completion. `why` may be null.
 * It waits for the accesses that have been started, and the job fails if one of them has. */
int softhfi_device_finish_job(struct softhfi_device *device, const struct softhfi_device_job *job,
                              int error, const char *why);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
