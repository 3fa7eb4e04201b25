#include "prov/ofi/calls.hpp"

#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/limits.hpp"

namespace softhfi::ofi {

IoList buffer_of(const iovec *pieces, size_t count, uint64_t flags) {
    require(count <= IoList::max_pieces && (pieces != nullptr || count == 0), FI_EINVAL,
            "a buffer has at most 8 pieces");
    IoList buffer;
    for (const iovec &piece : std::span(pieces, count)) {
        require(piece.iov_len <= max_message_bytes - buffer.size(), FI_EMSGSIZE,
                "the buffer is larger than max_msg_size");
        require(piece.iov_base != nullptr || piece.iov_len == 0, FI_EINVAL, "a buffer is null");
        buffer.append(piece.iov_base, piece.iov_len);
    }
    require((flags & FI_INJECT) == 0 || buffer.size() <= psm::inject_bytes, FI_EMSGSIZE,
            "the buffer is larger than inject_size");
    return buffer;
}

void check_flags(uint64_t flags, uint64_t known) {
    require((flags & ~(known | FI_COMPLETION | FI_MORE | FI_TRIGGER)) == 0, FI_EBADFLAGS,
            "the call does not take those flags");
}

const psm::Sink &sink_of(const Endpoint &endpoint, const Call &call) {
    const psm::Sink *own = endpoint.sinks[call.role];
    require(own != nullptr, FI_EOPBADSTATE,
            "the endpoint is not enabled, or is not for that direction");
    return call.sink != nullptr ? *call.sink : *own;
}

std::pair<psm::Peer &, psm::Operation> resolve_call(Endpoint &endpoint, const Call &call) {
    const psm::Sink &sink = sink_of(endpoint, call);
    const AddressVector *vector = endpoint.core->vector();
    const uint64_t context = vector != nullptr ? vector->context_of(call.address) : 0;
    psm::Peer &peer = endpoint.core->peer(vector != nullptr ? vector->index_of(call.address) : 0);
    require(context < max_contexts, FI_EINVAL, "there is no such receive context");

    uint32_t options = endpoint.options_for(call.role, call.flags);
    if (call.silent || (call.sink != nullptr && (call.flags & FI_COMPLETION) == 0))
        options &= ~psm::option::report;
    const uint64_t data = (call.flags & FI_REMOTE_CQ_DATA) != 0 ? call.data : 0;
    return {peer,
            {{.context = call.context, .flags = call.kind, .data = data, .tag = call.tag},
             &sink,
             options,
             static_cast<uint8_t>(context)}};
}

int defer(Endpoint &endpoint, Call call, const Deferral *deferral, Step step) {
    Deferral when = deferral != nullptr ? *deferral : Deferral{};
    if (deferral == nullptr) {
        const auto *context = static_cast<const fi_triggered_context *>(call.context);
        require(context != nullptr && context->event_type == FI_TRIGGER_THRESHOLD &&
                    context->trigger.threshold.cntr != nullptr,
                FI_EINVAL, "FI_TRIGGER needs a triggered context with a threshold");
        when = {as<Counter>(&context->trigger.threshold.cntr->fid),
                context->trigger.threshold.threshold, call.context};
    }
    require(when.trigger != nullptr && when.trigger->domain.get() == endpoint.domain.get(),
            FI_EINVAL, "the trigger is not a counter of this domain");
    require((call.flags & FI_INJECT) == 0, FI_EBADFLAGS,
            "a triggered operation reads its buffer only when it starts");
    const psm::Sink &own = sink_of(endpoint, call);
    if (deferral != nullptr)
        call.sink = &endpoint.domain->sink_for(own.queue, when.completion);

    auto attempt = [&endpoint, call, step = std::move(step), failure = 0](int error) mutable {
        failure = failure != 0 ? failure : error;
        if (failure == 0) {
            const int status = guarded([&] { return step(endpoint, call); });
            if (status == 0 || status == -FI_EAGAIN)
                return status == 0;
            failure = -status; // the call that queued it has returned
        }
        return endpoint.domain->pool.try_finish({call.context, call.kind}, sink_of(endpoint, call),
                                                0, failure);
    };
    when.trigger->defer(when.threshold, {&endpoint, when.name, std::move(attempt)});
    endpoint.domain->progress();
    return 0;
}

} // namespace softhfi::ofi
