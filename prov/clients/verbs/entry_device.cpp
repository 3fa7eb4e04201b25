// The verbs that list, open and describe the device.
#include "prov/clients/verbs/address_handle.hpp"
#include "prov/clients/verbs/entry.hpp"

#include <dlfcn.h>
#include <endian.h>
#include <netinet/in.h>

#undef ibv_query_port

namespace softhfi::verbs {
namespace {

constexpr uint16_t default_pkey = 0xffff;

// A list ends with a null, so the second entry alone is the empty list.
std::array<ibv_device *, 2> device_list{&Context::listed_device(), nullptr};

// It is the same for all of a host's processes, and has the bit of a locally chosen EUI-64.
__be64 node_guid() noexcept {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return htobe64(uint64_t{2} << 56 | std::hash<std::string_view>()(name.data()) >> 8);
}

ibv_device_attr device_attributes() noexcept {
    ibv_device_attr all{.fw_ver = PACKAGE_VERSION};
    all.node_guid = all.sys_image_guid = node_guid();
    all.vendor_id = 0x020000; // Programs reject 0. This OUI is locally administered, so nobody's.
    all.max_mr_size = UINT64_MAX;
    all.page_size_cap = ~uint64_t{0xfff};
    all.max_qp = limits::queue_pairs;
    all.max_qp_wr = limits::queue_depth;
    all.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SYS_IMAGE_GUID;
    all.max_sge = all.max_sge_rd = all.max_srq_sge = limits::sges;
    all.max_cq = all.max_mr = all.max_pd = all.max_ah = all.max_srq = limits::objects;
    all.max_cqe = limits::completions;
    all.max_qp_rd_atom = all.max_qp_init_rd_atom = limits::reads_in_flight;
    all.max_res_rd_atom = limits::queue_pairs * limits::reads_in_flight;
    all.atomic_cap = IBV_ATOMIC_GLOB;
    all.max_srq_wr = limits::shared_queue_depth;
    all.max_pkeys = 1;
    all.phys_port_cnt = 1;
    return all;
}

ibv_port_attr port_attributes(const Gid &host) noexcept {
    constexpr uint8_t four_lanes = 2, at_25_gbps = 32, link_up = 5;
    ibv_port_attr port{IBV_PORT_ACTIVE, IBV_MTU_4096, IBV_MTU_4096};
    port.gid_tbl_len = port.pkey_tbl_len = port.max_vl_num = 1;
    port.max_msg_sz = limits::message_bytes;
    port.lid = port.sm_lid = lid_of(host);
    port.active_width = four_lanes;
    port.active_speed = at_25_gbps;
    port.phys_state = link_up;
    port.link_layer = IBV_LINK_LAYER_INFINIBAND;
    return port;
}

// The field came with rdma-core 35.
void count_ports(auto &attributes) noexcept {
    if constexpr (requires { attributes.phys_port_cnt_ex; })
        attributes.phys_port_cnt_ex = 1;
}

// The caller's structure may be older and shorter than ours, or newer and longer.
template <class T> void copy_out(const T &value, void *to, size_t size) noexcept {
    std::memset(to, 0, size);
    std::memcpy(to, &value, std::min(size, sizeof value));
}

int query_port(ibv_context *handle, uint8_t number, ibv_port_attr *to, size_t size) {
    return verb(handle, [&](Context &context) {
        check_port(number);
        copy_out(port_attributes(context.device().port.host()), to, size);
    });
}

int query_gid(ibv_context *handle, uint32_t port, uint32_t index, uint32_t flags, void *to,
              size_t size) {
    return verb(handle, [&](Context &context) {
        check_port(port);
        require(index == 0 && flags == 0, EINVAL, "the port has only GID 0, and no flags for it");
        copy_out(ibv_gid_entry{as_verbs(context.device().port.host()), 0, 1, IBV_GID_TYPE_IB}, to,
                 size);
    });
}

} // namespace

void *in_libibverbs(const char *name) noexcept {
    static void *const library = dlopen("libibverbs.so.1", RTLD_LAZY);
    return dlsym(library, name);
}

void offer_queries(Context &context) noexcept {
    context.query_port = query_port;
    context.query_device_ex = [](ibv_context *, const ibv_query_device_ex_input *,
                                 ibv_device_attr_ex *to, size_t size) {
        ibv_device_attr_ex all{device_attributes()};
        all.device_cap_flags_ex = all.orig_attr.device_cap_flags;
        count_ports(all);
        copy_out(all, to, size);
        return 0;
    };
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

// libfabric's other providers must not find the device that is built on libfabric.
EXPORTED ibv_device **ibv_get_device_list(int *count) {
    if (is_in(__builtin_return_address(0), "libsofthfi-fi.so"))
        return IN_LIBIBVERBS(ibv_get_device_list)(count);
    const bool hidden = is_in(__builtin_return_address(0), "libfabric.so");
    if (count != nullptr)
        *count = hidden ? 0 : 1;
    return &device_list[hidden ? 1 : 0];
}

EXPORTED void ibv_free_device_list(ibv_device **list) {
    if (list != device_list.data() && list != &device_list[1])
        IN_LIBIBVERBS(ibv_free_device_list)(list);
}

EXPORTED __be64 ibv_get_device_guid(ibv_device *device) {
    return device == device_list[0] ? node_guid() : IN_LIBIBVERBS(ibv_get_device_guid)(device);
}

// The index is the kernel's, which does not know this device.
EXPORTED int ibv_get_device_index(ibv_device *device) {
    return device == device_list[0] ? -1 : IN_LIBIBVERBS(ibv_get_device_index)(device);
}

EXPORTED ibv_context *ibv_open_device(ibv_device *device) {
    if (device != device_list[0])
        return IN_LIBIBVERBS(ibv_open_device)(device);
    const Uncancellable uncancellable;
    try {
        auto *const context = new Context;
        offer_queries(*context);
        offer_queues(*context);
        return &context->context;
    } catch (const std::exception &failure) {
        errno_of(failure);
        return nullptr;
    }
}

EXPORTED int ibv_close_device(ibv_context *handle) {
    PASS_ON_UNLESS_OURS(handle, ibv_close_device, handle);
    const Uncancellable uncancellable;
    if (const Context &context = Context::of(handle); !context.device().belongs_to_parent())
        delete &context;
    return 0;
}

EXPORTED int ibv_get_async_event(ibv_context *handle, ibv_async_event *event) {
    PASS_ON_UNLESS_OURS(handle, ibv_get_async_event, handle, event);
    for (std::optional<ibv_async_event> next; Context::of(handle).await_event();) {
        if (verb(handle, [&](Context &context) { next = context.take_event(); }) != 0)
            break;
        if (next) {
            *event = *next;
            return 0;
        }
    }
    return -1;
}

EXPORTED int ibv_query_device(ibv_context *handle, ibv_device_attr *attributes) {
    PASS_ON_UNLESS_OURS(handle, ibv_query_device, handle, attributes);
    *attributes = device_attributes();
    return 0;
}

EXPORTED int ibv_query_port(ibv_context *handle, uint8_t port, _compat_ibv_port_attr *attributes) {
    PASS_ON_UNLESS_OURS(handle, ibv_query_port, handle, port, attributes);
    return query_port(handle, port, reinterpret_cast<ibv_port_attr *>(attributes),
                      offsetof(ibv_port_attr, port_cap_flags2));
}

EXPORTED int ibv_query_gid(ibv_context *handle, uint8_t port, int index, ibv_gid *gid) {
    PASS_ON_UNLESS_OURS(handle, ibv_query_gid, handle, port, index, gid);
    return minus_one_if(query_gid(handle, port, static_cast<uint32_t>(index), 0, gid, sizeof *gid));
}

EXPORTED int _ibv_query_gid_ex(ibv_context *handle, uint32_t port, uint32_t index,
                               ibv_gid_entry *entry, uint32_t flags, size_t size) {
    PASS_ON_UNLESS_OURS(handle, _ibv_query_gid_ex, handle, port, index, entry, flags, size);
    return query_gid(handle, port, index, flags, entry, size);
}

EXPORTED ssize_t _ibv_query_gid_table(ibv_context *handle, ibv_gid_entry *entries, size_t room,
                                      uint32_t flags, size_t size) {
    PASS_ON_UNLESS_OURS(handle, _ibv_query_gid_table, handle, entries, room, flags, size);
    const int error = room == 0 ? EINVAL : query_gid(handle, 1, 0, flags, entries, size);
    return error != 0 ? -error : 1;
}

// rdma-core's own programs call this private function. Its 0 stands for InfiniBand.
EXPORTED int ibv_query_gid_type(ibv_context *handle, uint8_t port, unsigned index, int *type) {
    PASS_ON_UNLESS_OURS(handle, ibv_query_gid_type, handle, port, index, type);
    *type = 0;
    ibv_gid gid{};
    return ibv_query_gid(handle, port, static_cast<int>(index), &gid);
}

EXPORTED int ibv_query_pkey(ibv_context *handle, uint8_t port, int index, __be16 *pkey) {
    PASS_ON_UNLESS_OURS(handle, ibv_query_pkey, handle, port, index, pkey);
    return minus_one_if(verb(handle, [&](Context &) {
        check_port(port);
        require(index == 0, EINVAL, "the port has only P_Key 0");
        *pkey = htons(default_pkey);
    }));
}

EXPORTED int ibv_get_pkey_index(ibv_context *handle, uint8_t port, __be16 pkey) {
    PASS_ON_UNLESS_OURS(handle, ibv_get_pkey_index, handle, port, pkey);
    return minus_one_if(verb(handle, [&](Context &) {
        check_port(port);
        require(pkey == htons(default_pkey), ENOENT, "the port has only the default P_Key");
    }));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

} // namespace softhfi::verbs
