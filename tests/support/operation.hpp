#pragma once

#include "tests/support/buffer.hpp"
#include "tests/support/domain.hpp"

#include <optional>

namespace softhfi::test {

// A message to send. Its bytes follow from the first three fields, so any process can check them.
struct Message {
    size_t size = 8;
    uint64_t tag = 0;
    uint64_t serial = 0; // tells apart messages that are otherwise alike
    std::optional<uint64_t> data{};
    uint64_t flags = FI_COMPLETION;
    uint64_t kind = FI_TAGGED; // or FI_MSG
    size_t pieces = 1;

    [[nodiscard]] Bytes payload() const;
};

// A receive to post.
struct Receive {
    size_t size = 8;
    uint64_t tag = 0;
    uint64_t ignore = 0;
    Name from{}; // anyone
    uint64_t flags = FI_COMPLETION;
    uint64_t kind = FI_TAGGED;
    size_t pieces = 1;
};

constexpr uint64_t any_tag = ~uint64_t{0}; // for Receive::ignore

// A size for each protocol.
constexpr size_t tiny_size = 8, short_size = 1000, eager_size = 16'000, rendezvous_size = 300'001;
inline constexpr std::array protocol_sizes{tiny_size, short_size, eager_size, rendezvous_size};

// An entry of a completion queue, good or bad.
struct Completion : fi_cq_err_entry {
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    std::string explanation{}; // of an error, from fi_cq_strerror
};

// Something posted, its buffer, and what became of it. Its address is its libfabric context.
struct Operation {
    Buffer buffer;
    std::vector<Completion> completions{};
    bool repeats = false; // a second completion is otherwise a failure

    [[nodiscard]] bool done() const { return !completions.empty(); }

    // Each of these waits for the completion.
    const Completion &wait(Where where = Where()) const;
    const Completion &succeeds(Where where = Where()) const;
    const Completion &fails_with(int error, Where where = Where()) const;
    // Checks every field and every byte, and expects FI_ETRUNC if the buffer is too small.
    void receives(const Message &message, Where where = Where()) const;
    // The same for a peek, which describes the message and leaves its bytes.
    void finds(const Message &message, Where where = Where()) const;
};

} // namespace softhfi::test
