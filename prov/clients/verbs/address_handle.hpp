#pragma once

#include "prov/clients/verbs/failure.hpp"
#include "prov/clients/verbs/memory.hpp"

namespace softhfi::verbs {

inline void check_port(unsigned number) {
    require(number == 1, EINVAL, "the device has only port 1");
}

inline void check_path(const ibv_ah_attr &path) {
    check_port(path.port_num);
    require(path.sl < 16, EINVAL, "a service level is below 16");
    require(path.is_global == 0 || path.grh.sgid_index == 0, EINVAL, "the port has only GID 0");
}

struct AddressHandle final : ibv_ah, Object {
    AddressHandle(ProtectionDomain &protection, const ibv_ah_attr &attributes)
        : ibv_ah{protection.context, &protection}, domain(&protection), path(attributes) {
        check_path(path);
    }

    Use<ProtectionDomain> domain;
    ibv_ah_attr path;
};

} // namespace softhfi::verbs
