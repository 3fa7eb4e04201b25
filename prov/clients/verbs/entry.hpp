// What the files that define libibverbs' functions share.
//
// The provider's own verbs wire calls the same functions, on a real device. So each passes a call
// on to libibverbs unless its object is ours.
#pragma once

#include "prov/clients/verbs/context.hpp"

#define EXPORTED extern "C" __attribute__((visibility("default")))

#define IN_LIBIBVERBS(name)                                                                        \
    reinterpret_cast<decltype(&(name))>(softhfi::verbs::in_libibverbs(#name))

#define PASS_ON_UNLESS_OURS(context, name, ...)                                                    \
    if (!softhfi::verbs::Context::owns(context))                                                   \
    return IN_LIBIBVERBS(name)(__VA_ARGS__)

namespace softhfi::verbs {

void *in_libibverbs(const char *name) noexcept;

// These fill in the calls that libibverbs' inline functions make through a context.
void offer_queries(Context &context) noexcept;
void offer_queues(Context &context) noexcept;

// For the verbs that return -1 in place of an errno value.
constexpr int minus_one_if(int error) noexcept {
    return error != 0 ? -1 : 0;
}

} // namespace softhfi::verbs
