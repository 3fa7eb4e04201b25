#pragma once

#include "prov/base/io_list.hpp"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

namespace softhfi {

// Tells valgrind's memcheck of bytes that another process has written, which it cannot see. Outside
// valgrind this takes a few instructions.
inline void mark_written_by_peer([[maybe_unused]] const IoList &memory) noexcept {
#ifdef VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE
    for (const iovec &piece : memory.pieces())
        VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(piece.iov_base, piece.iov_len); // NOLINT: a macro
#endif
}

} // namespace softhfi
