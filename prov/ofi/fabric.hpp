#pragma once

#include "base/parameters.hpp"
#include "ofi/object.hpp"

namespace softhfi::ofi {

class Fabric final : public Object {
public:
    Fabric(const fi_fabric_attr &attributes, void *context);

    Handle<fid_fabric> handle;
    const uint32_t version; // of the API that the application asked for
    const Parameters parameters;
};

} // namespace softhfi::ofi
