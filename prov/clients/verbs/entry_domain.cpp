// The verbs for protection domains, memory regions and address handles.
#include "prov/clients/verbs/address_handle.hpp"
#include "prov/clients/verbs/entry.hpp"

#include <netinet/in.h>

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace softhfi::verbs {

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED ibv_pd *ibv_alloc_pd(ibv_context *handle) {
    PASS_ON_UNLESS_OURS(handle, ibv_alloc_pd, handle);
    return verb(handle, [&](Context &context) { return context.make<ProtectionDomain>(*handle); });
}

EXPORTED int ibv_dealloc_pd(ibv_pd *pd) {
    PASS_ON_UNLESS_OURS(pd->context, ibv_dealloc_pd, pd);
    return verb(pd->context,
                [&](Context &context) { context.destroy(*static_cast<ProtectionDomain *>(pd)); });
}

EXPORTED ibv_mr *ibv_reg_mr_iova2(ibv_pd *pd, void *start, size_t length, uint64_t iova,
                                  unsigned access) {
    PASS_ON_UNLESS_OURS(pd->context, ibv_reg_mr_iova2, pd, start, length, iova, access);
    return verb(pd->context, [&](Context &context) {
        return context.make<MemoryRegion>(context.device(), *static_cast<ProtectionDomain *>(pd),
                                          start, length, iova, access);
    });
}

EXPORTED ibv_mr *ibv_reg_mr_iova(ibv_pd *pd, void *start, size_t length, uint64_t iova,
                                 int access) {
    return ibv_reg_mr_iova2(pd, start, length, iova, static_cast<unsigned>(access));
}

EXPORTED ibv_mr *ibv_reg_mr(ibv_pd *pd, void *start, size_t length, int access) {
    return ibv_reg_mr_iova(pd, start, length, reinterpret_cast<uintptr_t>(start), access);
}

EXPORTED int ibv_dereg_mr(ibv_mr *mr) {
    PASS_ON_UNLESS_OURS(mr->context, ibv_dereg_mr, mr);
    return verb(mr->context,
                [&](Context &context) { context.destroy(*static_cast<MemoryRegion *>(mr)); });
}

EXPORTED ibv_ah *ibv_create_ah(ibv_pd *pd, ibv_ah_attr *path) {
    PASS_ON_UNLESS_OURS(pd->context, ibv_create_ah, pd, path);
    return verb(pd->context, [&](Context &context) {
        return context.make<AddressHandle>(*static_cast<ProtectionDomain *>(pd), *path);
    });
}

EXPORTED int ibv_destroy_ah(ibv_ah *ah) {
    PASS_ON_UNLESS_OURS(ah->context, ibv_destroy_ah, ah);
    return verb(ah->context,
                [&](Context &context) { context.destroy(*static_cast<AddressHandle *>(ah)); });
}

EXPORTED int ibv_init_ah_from_wc(ibv_context *handle, uint8_t port, ibv_wc *wc, ibv_grh *grh,
                                 ibv_ah_attr *path) {
    PASS_ON_UNLESS_OURS(handle, ibv_init_ah_from_wc, handle, port, wc, grh, path);
    return minus_one_if(verb(handle, [&](Context &) {
        check_port(port);
        *path = {.dlid = wc->slid, .sl = wc->sl, .port_num = port};
        if ((wc->wc_flags & IBV_WC_GRH) == 0)
            return;
        const uint32_t first_word = ntohl(grh->version_tclass_flow);
        path->is_global = 1;
        path->grh = {.dgid = grh->sgid,
                     .flow_label = first_word & 0xfffff,
                     .hop_limit = UINT8_MAX,
                     .traffic_class = static_cast<uint8_t>(first_word >> 20)};
    }));
}

EXPORTED ibv_ah *ibv_create_ah_from_wc(ibv_pd *pd, ibv_wc *wc, ibv_grh *grh, uint8_t port) {
    ibv_ah_attr path{};
    return ibv_init_ah_from_wc(pd->context, port, wc, grh, &path) == 0 ? ibv_create_ah(pd, &path)
                                                                       : nullptr;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::verbs
