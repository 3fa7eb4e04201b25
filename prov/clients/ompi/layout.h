// A buffer as MPI describes it, and the contiguous bytes that go on the wire.
#pragma once

#include <ompi_config.h>

#include <ompi/datatype/ompi_datatype.h>

struct Layout {
    void *buffer;
    size_t count;
    ompi_datatype_t *type;
};

static inline size_t packed_size(struct Layout layout) {
    return layout.count * layout.type->super.size;
}

// True if the buffer's bytes can go on the wire as they lie, from first_byte().
static inline bool is_contiguous(struct Layout layout) {
    const unsigned flags = layout.type->super.flags;
    const unsigned dense = OPAL_DATATYPE_FLAG_CONTIGUOUS | OPAL_DATATYPE_FLAG_NO_GAPS;
    return OPAL_LIKELY((flags & dense) == dense) || packed_size(layout) == 0 ||
           (layout.count == 1 && (flags & OPAL_DATATYPE_FLAG_CONTIGUOUS) != 0);
}

// The buffer may be MPI_BOTTOM, which is null, so this adds numbers and not pointers.
static inline void *first_byte(struct Layout layout) {
    return (void *)((uintptr_t)layout.buffer + layout.type->super.true_lb);
}

void pack(struct Layout from, void *packed);
// The bytes may end within an element.
void unpack(void *packed, size_t size, struct Layout to);
