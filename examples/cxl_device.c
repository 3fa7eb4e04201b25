/* A device with one kernel, "sum". It adds up the 64-bit numbers in a job's first buffer, and adds
 * that to the total in the second. cxl_host.c starts it.
 *
 *     cc cxl_device.c -o cxl_device $(pkg-config --cflags --libs softhfi) */
#include <errno.h>
#include <softhfi/device.h>
#include <stdio.h>
#include <string.h>

enum { block = 4096 };

/* Returns 0 or a negative errno value. */
static int sum(struct softhfi_device *device, const struct softhfi_device_job *job) {
    if (job->buffer_count != 2 || job->buffers[1].length != sizeof(uint64_t))
        return -EINVAL;
    uint64_t numbers[block];
    uint64_t total = 0;
    const uint64_t count = job->buffers[0].length / sizeof *numbers;
    for (uint64_t done = 0; done < count; done += block) {
        if (softhfi_device_job_cancelled(device, job))
            return -ECANCELED;
        const uint64_t now = count - done < block ? count - done : block;
        const int result = softhfi_device_load(device, SOFTHFI_TARGET_CACHED,
                                               job->buffers[0].offset + done * sizeof *numbers,
                                               numbers, now * sizeof *numbers);
        if (result != 0)
            return result;
        for (uint64_t index = 0; index < now; ++index)
            total += numbers[index];
    }
    /* The line stays here, modified, until the host's own load takes it back. */
    return softhfi_device_atomic(device, SOFTHFI_ATOMIC_ADD, job->buffers[1].offset, sizeof total,
                                 total, NULL);
}

int main(void) {
    struct softhfi_device *device = NULL;
    if (softhfi_device_open(-1, NULL, &device) != 0) {
        fprintf(stderr, "cxl_device: %s\n", softhfi_device_last_error());
        return 1;
    }
    const struct softhfi_device_job *job = NULL;
    while (softhfi_device_next_job(device, &job, -1) == 0) {
        const int result = strcmp(job->kernel, "sum") == 0 ? sum(device, job) : -ENOSYS;
        softhfi_device_finish_job(device, job, -result, NULL);
    }
    softhfi_device_close(device);
    return 0;
}
