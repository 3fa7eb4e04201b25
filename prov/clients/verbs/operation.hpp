#pragma once

#include <rdma/fi_endpoint.h>

namespace softhfi::verbs {

// Something that the provider is doing. Its address is the operation's context.
class Operation {
public:
    virtual void ended(int error, const fi_cq_tagged_entry &entry) = 0;

protected:
    ~Operation() = default;
};

} // namespace softhfi::verbs
