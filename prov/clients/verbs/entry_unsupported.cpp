// The functions that the device lacks, and in which libibverbs would take our objects for its own.
// Its inline functions need nothing here: they find no call in the context, and give EOPNOTSUPP.
#include "prov/clients/verbs/entry.hpp"

namespace softhfi::verbs {
namespace {

template <class Result> Result unsupported(const char *name, Result result) noexcept {
    std::array<char, 96> text{};
    std::snprintf(text.data(), text.size(), "%s is not supported", name);
    explain(text.data());
    errno = EOPNOTSUPP;
    return result;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int ibv_attach_mcast(ibv_qp *, const ibv_gid *, uint16_t) {
    return unsupported(__func__, EOPNOTSUPP);
}

EXPORTED int ibv_detach_mcast(ibv_qp *, const ibv_gid *, uint16_t) {
    return unsupported(__func__, EOPNOTSUPP);
}

EXPORTED int ibv_query_ece(ibv_qp *, ibv_ece *) {
    return unsupported(__func__, EOPNOTSUPP);
}

EXPORTED int ibv_set_ece(ibv_qp *, ibv_ece *) {
    return unsupported(__func__, EOPNOTSUPP);
}

EXPORTED int ibv_rereg_mr(ibv_mr *, int, ibv_pd *, void *, size_t, int) {
    return unsupported(__func__, IBV_REREG_MR_ERR_INPUT); // The region is as it was.
}

EXPORTED ibv_mr *ibv_reg_dmabuf_mr(ibv_pd *, uint64_t, size_t, uint64_t, int, int) {
    return unsupported(__func__, nullptr);
}

EXPORTED ibv_context *ibv_import_device(int) {
    return unsupported(__func__, nullptr);
}

EXPORTED ibv_pd *ibv_import_pd(ibv_context *, uint32_t) {
    return unsupported(__func__, nullptr);
}

EXPORTED ibv_mr *ibv_import_mr(ibv_pd *, uint32_t) {
    return unsupported(__func__, nullptr);
}

EXPORTED ibv_dm *ibv_import_dm(ibv_context *, uint32_t) {
    return unsupported(__func__, nullptr);
}

EXPORTED void ibv_unimport_pd(ibv_pd *) {
    unsupported(__func__, 0);
}

EXPORTED void ibv_unimport_mr(ibv_mr *) {
    unsupported(__func__, 0);
}

// A real device's driver calls this for the provider's verbs wire.
EXPORTED int ibv_resolve_eth_l2_from_gid(ibv_context *handle, ibv_ah_attr *path,
                                         uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan) {
    PASS_ON_UNLESS_OURS(handle, ibv_resolve_eth_l2_from_gid, handle, path, mac, vlan);
    return unsupported(__func__, -EOPNOTSUPP);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::verbs
