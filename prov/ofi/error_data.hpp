#pragma once

#include "prov/base/io_list.hpp"

#include <algorithm>
#include <array>
#include <rdma/fabric.h>

namespace softhfi::ofi {

// Sets the err_data of a queue's error entries. The data is copied to the application's buffer if
// it offers one, and is otherwise lent to it until its next error.
//
// An application that reuses its entry, as Open MPI does, passes the loan back as though it were a
// buffer of its own. So the loan never moves, and is recognised when it comes back.
class ErrorData {
public:
    // `version` is that of the API. Returns the bytes that the entry now points to.
    template <class Entry> MutableBytes give(Entry &entry, Bytes data, uint32_t version) noexcept {
        const bool has_size = version == 0 || version >= FI_VERSION(1, 5);
        const bool has_buffer = has_size && entry.err_data_size > 0 && entry.err_data != nullptr &&
                                entry.err_data != loan_.data();
        const MutableBytes room =
            has_buffer ? MutableBytes(static_cast<std::byte *>(entry.err_data), entry.err_data_size)
                       : MutableBytes(loan_);
        const MutableBytes given = room.first(std::min(room.size(), data.size()));
        std::copy_n(data.begin(), given.size(), given.begin());
        entry.err_data = has_buffer || !given.empty() ? given.data() : nullptr;
        if (has_size)
            entry.err_data_size = given.size();
        return given;
    }

private:
    std::array<std::byte, 1024> loan_{};
};

} // namespace softhfi::ofi
