#pragma once

// Linux 5.19's userfaultfd, also where the headers are older. A build then still has coherent pages
// on a kernel that is new enough, and is refused by any other.

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

// NOLINTBEGIN(readability-identifier-naming): the names are the kernel's

#ifndef UFFDIO_WRITEPROTECT
struct uffdio_writeprotect {
    uffdio_range range;
    __u64 mode;
};
#define UFFDIO_WRITEPROTECT _IOWR(UFFDIO, 6, uffdio_writeprotect)
#define UFFDIO_WRITEPROTECT_MODE_WP 1ULL
#define UFFDIO_WRITEPROTECT_MODE_DONTWAKE 2ULL
#endif

#ifndef UFFDIO_COPY_MODE_WP
#define UFFDIO_COPY_MODE_WP 2ULL
#endif

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif

#ifndef UFFDIO_CONTINUE
struct uffdio_continue {
    uffdio_range range;
    __u64 mode;
    __s64 mapped;
};
#define UFFDIO_CONTINUE _IOWR(UFFDIO, 7, uffdio_continue)
#define UFFDIO_CONTINUE_MODE_DONTWAKE 1ULL
#define UFFDIO_REGISTER_MODE_MINOR 4ULL
#endif

#ifndef UFFD_FEATURE_MINOR_SHMEM
#define UFFD_FEATURE_MINOR_SHMEM 0x400
#endif
#ifndef UFFD_FEATURE_EXACT_ADDRESS
#define UFFD_FEATURE_EXACT_ADDRESS 0x800
#endif
#ifndef UFFD_FEATURE_WP_HUGETLBFS_SHMEM
#define UFFD_FEATURE_WP_HUGETLBFS_SHMEM 0x1000
#endif

#ifndef USERFAULTFD_IOC_NEW // Linux 6.1
#define USERFAULTFD_IOC_NEW _IO(UFFDIO, 0)
#endif

// NOLINTEND(readability-identifier-naming)
