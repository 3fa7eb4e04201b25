/* A device that starts to copy a job's first buffer to its own memory, declares 100 ns of compute,
 * and finishes the job without collecting the access. */
#include <errno.h>
#include <softhfi/device.h>

int main(void) {
    static char own[4096];
    struct softhfi_device *device = NULL;
    const struct softhfi_device_job *job = NULL;
    if (softhfi_device_open(-1, NULL, &device) != 0)
        return 1;
    while (softhfi_device_next_job(device, &job, -1) == 0) {
        uint64_t ticket = 0;
        int result = -EINVAL;
        if (job->buffers[0].length <= sizeof own)
            result =
                softhfi_device_start_load(device, SOFTHFI_TARGET_STREAMED, job->buffers[0].offset,
                                          own, job->buffers[0].length, &ticket);
        softhfi_device_compute(device, 100);
        softhfi_device_finish_job(device, job, -result, NULL);
    }
    return softhfi_device_close(device) != 0;
}
