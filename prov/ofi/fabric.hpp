#pragma once

#include "prov/ofi/host.hpp"
#include "prov/ofi/object.hpp"

#include <mutex>
#include <set>

namespace softhfi::ofi {

class Fabric final : public Object {
public:
    Fabric(const fi_fabric_attr &attributes, Host &on, Parameters with, void *context);

    // The handles that an fi_info may still name: passive endpoints and their connection requests.
    void list_handle(const fid &listed);
    void unlist_handle(const fid &listed) noexcept;
    bool lists_handle(const fid *listed);

    Handle<fid_fabric> handle;
    const uint32_t version; // of the API that the application asked for
    Host &host;
    const Parameters parameters;

private:
    std::mutex mutex_;
    std::set<const fid *> handles_;
};

} // namespace softhfi::ofi
