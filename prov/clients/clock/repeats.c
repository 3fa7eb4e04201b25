// Tells a loop that will poll for ever from one that counts, or does some work, between its polls.
// The first leaves the program's registers, stack and variables as they were. The heap is not
// looked at, since the MPI's own part of it changes.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

enum {
    tests_between_looks = 1 << 20,
    longest_cycle = 8, // of tests in one turn of a loop
    most_bytes = 16 << 20,
};

static uint64_t mix(uint64_t sum, const char *bytes, size_t size) {
    for (size_t at = 0; at + sizeof sum <= size && at < most_bytes; at += sizeof sum) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, sizeof word);
        sum = (sum ^ word) * 0x100000001B3 + (sum >> 32);
    }
    return sum;
}

// The first object is the program.
static int mix_variables(struct dl_phdr_info *object, size_t size, void *sum) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; ++i) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0)
            *(uint64_t *)sum =
                mix(*(uint64_t *)sum, (const char *)(object->dlpi_addr + segment->p_vaddr),
                    segment->p_memsz);
    }
    return 1;
}

__attribute__((noinline)) static uint64_t mix_state(void) {
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack, &size);
        pthread_attr_destroy(&attributes);
    }
    const char *frame = __builtin_frame_address(0);
    const size_t depth = (uintptr_t)frame - (uintptr_t)stack;
    if (depth >= size) // a stack of the program's own making, whose end we do not know
        return self.tests_in_a_row;
    uint64_t sum = mix(0, frame, size - depth);
    dl_iterate_phdr(mix_variables, &sum);
    return sum;
}

// This puts the registers that the program keeps across a call on the stack.
__attribute__((noinline)) static uint64_t program_state(void) {
    __builtin_unwind_init();
    const uint64_t sum = mix_state();
    __asm__ volatile("" ::: "memory"); // the frame must outlast the call
    return sum;
}

bool program_repeats(bool tests) {
    if (!tests) {
        self.tests_in_a_row = 0;
        return self.repeats = false;
    }
    ++self.tests_in_a_row;
    if (self.tests_in_a_row < tests_between_looks ||
        self.tests_in_a_row % tests_between_looks > longest_cycle)
        return self.repeats;
    const uint64_t state = program_state();
    if (self.tests_in_a_row % tests_between_looks == 0) {
        self.state = state;
        self.repeats = false;
    } else {
        self.repeats |= state == self.state;
    }
    return self.repeats;
}
