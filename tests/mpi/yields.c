// Three parts of a program that counts which calls of sched_yield get past the preloaded library.
//
//     -DKERNEL   stands for the C library, and takes YIELD_NS nanoseconds over each call
//     -DMPICH    stands for MPICH
//     otherwise  the program, which prints how many of MPICH's calls and of its own got through

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { calls = 4000 };

int take_yields(void);
void wait_in_mpich(void);

#if defined(KERNEL)

static int yields;

int sched_yield(void) {
    const struct timespec time = {.tv_nsec = strtol(getenv("YIELD_NS"), NULL, 10)};
    ++yields;
    return time.tv_nsec > 0 ? nanosleep(&time, NULL) : 0;
}

int take_yields(void) {
    const int count = yields;
    yields = 0;
    return count;
}

#elif defined(MPICH)

void wait_in_mpich(void) {
    for (int i = 0; i < calls; ++i)
        sched_yield();
}

#else

int main(void) {
    wait_in_mpich();
    printf("%d ", take_yields());
    for (int i = 0; i < calls; ++i)
        sched_yield();
    printf("%d\n", take_yields());
    return 0;
}

#endif
