#include "tests/support/operation.hpp"

#include "tests/support/wait.hpp"

#include <algorithm>

namespace softhfi::test {
namespace {

void require_envelope(const Completion &completion, const Message &message, Where where) {
    constexpr uint64_t telling = FI_SEND | FI_RECV | FI_MSG | FI_TAGGED | FI_REMOTE_CQ_DATA;
    {
        const Trace field("flags");
        require_eq(completion.flags & telling,
                   FI_RECV | message.kind | (message.data ? FI_REMOTE_CQ_DATA : 0), where);
    }
    if (message.kind == FI_TAGGED) {
        const Trace field("tag");
        require_eq(completion.tag, message.tag, where);
    }
    if (message.data) {
        const Trace field("CQ data");
        require_eq(completion.data, *message.data, where);
    }
}

} // namespace

Bytes Message::payload() const {
    return pattern(size, Rng(Rng(Rng(size).next() ^ tag).next() ^ serial).next());
}

const Completion &Operation::wait(Where where) const {
    wait_until([&] { return done(); }, "a completion", where);
    return completions.front();
}

const Completion &Operation::succeeds(Where where) const {
    return fails_with(0, where);
}

const Completion &Operation::fails_with(int error, Where where) const {
    const Completion &completion = wait(where);
    if (completion.err != error)
        fail("completed with " + describe_error(completion.err) + " '" + completion.explanation +
                 "', expected " + describe_error(error),
             where);
    return completion;
}

void Operation::receives(const Message &message, Where where) const {
    const size_t kept = std::min(message.size, buffer.size());
    const Completion &completion = fails_with(kept < message.size ? FI_ETRUNC : 0, where);
    require_envelope(completion, message, where);
    {
        const Trace field("len and olen");
        require_eq(completion.len, kept, where);
        require_eq(completion.olen, message.size - kept, where);
    }
    const Bytes payload = message.payload();
    buffer.require_holds(std::span(payload).first(kept), 0, where);
}

void Operation::finds(const Message &message, Where where) const {
    const Completion &completion = succeeds(where);
    require_envelope(completion, message, where);
    require_eq(completion.len, message.size, where);
}

} // namespace softhfi::test
