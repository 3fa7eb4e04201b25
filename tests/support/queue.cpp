#include "tests/support/queue.hpp"

namespace softhfi::test {

Queue::Queue(Domain &domain) {
    fi_cq_attr attr = domain.options.cq;
    ok(fi_cq_open(domain.domain, &attr, cq.out(), this));
    // poll() reads the widest format; a test that asks for another reads for itself.
    set_polled(attr.format == FI_CQ_FORMAT_TAGGED);
}

Operation &Queue::new_operation(size_t size, size_t pieces) {
    return operations_.emplace_back(Operation{Buffer(size, pieces)});
}

bool Queue::poll() {
    constexpr size_t batch = 32;
    std::array<fi_cq_tagged_entry, batch> entries{};
    std::array<fi_addr_t, batch> sources{};
    const ssize_t count = fi_cq_readfrom(cq, entries.data(), batch, sources.data());
    if (count == -FI_EAGAIN)
        return false;
    if (count == -FI_EAVAIL) {
        deliver(read_error());
        return true;
    }
    if (count <= 0)
        fail("fi_cq_readfrom gave " + describe_error(count));
    for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
        const fi_cq_tagged_entry &got = entries.at(i);
        deliver({{got.op_context, got.flags, got.len, got.buf, got.data, got.tag}, sources.at(i)});
    }
    return true;
}

Completion Queue::read_error() const {
    Completion error{};
    ssize_t result = -FI_ENOMEM;
    while (result == -FI_ENOMEM) // a test may be making allocations fail
        result = fi_cq_readerr(cq, &error, 0);
    require_eq(result, 1);
    require(error.err > 0, "an error entry has a positive error number");
    std::array<char, 256> text{};
    error.explanation =
        fi_cq_strerror(cq, error.prov_errno, error.err_data, text.data(), text.size());
    return error;
}

void Queue::deliver(Completion completion) {
    auto *const known = static_cast<Operation *>(completion.op_context);
    Operation &operation = known != nullptr ? *known : anonymous;
    if (!operation.repeats && (known == nullptr || operation.done()))
        fail(std::string(known != nullptr ? "a second completion" : "an entry with no context") +
             ", with flags " + fi_tostr(&completion.flags, FI_TYPE_CQ_EVENT_FLAGS) + " and error " +
             describe_error(completion.err));
    operation.completions.push_back(std::move(completion));
}

} // namespace softhfi::test
