#include "prov/ofi/memory_region.hpp"

namespace softhfi::ofi {
namespace {

constexpr Time close_timeout = std::chrono::seconds(2);

int register_attributes(fid *domain, const fi_mr_attr *attributes, uint64_t flags,
                        fid_mr **mr) noexcept {
    return attributes == nullptr
               ? -FI_EINVAL
               : open<MemoryRegion>(mr, owner<Domain>(domain), *attributes, flags);
}

int register_vector(fid *domain, const iovec *pieces, size_t count, uint64_t access,
                    uint64_t offset, uint64_t key, uint64_t flags, fid_mr **mr,
                    void *context) noexcept {
    const fi_mr_attr attributes{.mr_iov = pieces,
                                .iov_count = count,
                                .access = access,
                                .offset = offset,
                                .requested_key = key,
                                .context = context};
    return register_attributes(domain, &attributes, flags, mr);
}

int register_buffer(fid *domain, const void *buffer, size_t size, uint64_t access, uint64_t offset,
                    uint64_t key, uint64_t flags, fid_mr **mr, void *context) noexcept {
    const iovec piece{const_cast<void *>(buffer), size};
    return register_vector(domain, &piece, 1, access, offset, key, flags, mr, context);
}

// A region without a key of its own has its domain's. Before API 1.5 the attributes have none.
std::optional<JobKey> auth_key_of(const Domain &domain, const fi_mr_attr &attributes) {
    const auto key_in = [](const auto &holder) {
        return JobKey({reinterpret_cast<const char *>(holder.auth_key), holder.auth_key_size});
    };
    const uint32_t version = domain.fabric->version;
    if ((version == 0 || version >= FI_VERSION(1, 5)) && attributes.auth_key_size > 0) {
        require(attributes.auth_key != nullptr && attributes.auth_key_size <= max_job_key_bytes,
                FI_EINVAL, "a memory region's auth_key is null, or has more than 256 bytes");
        return key_in(attributes);
    }
    const fi_domain_attr &inherited = *domain.attributes->domain_attr;
    return inherited.auth_key_size > 0 ? std::optional(key_in(inherited)) : std::nullopt;
}

} // namespace

constinit fi_ops_mr mr_ops{sizeof(fi_ops_mr), register_buffer, register_vector,
                           register_attributes};

MemoryRegion::MemoryRegion(Domain &domain, const fi_mr_attr &attributes, uint64_t flags)
    : handle(*this, FI_CLASS_MR, attributes.context), domain_(domain) {
    require((flags & ~FI_RMA_EVENT) == 0, FI_EBADFLAGS, "unknown memory region flags");
    require(attributes.iov_count <= 1 &&
                (attributes.iov_count == 0 || attributes.mr_iov != nullptr),
            FI_EINVAL, "a memory region has one piece");
    const iovec piece = attributes.iov_count == 1 ? *attributes.mr_iov : iovec{};
    const auto base = reinterpret_cast<uintptr_t>(piece.iov_base);
    require(piece.iov_len <= UINTPTR_MAX - base, FI_EINVAL,
            "the memory region runs past the end of memory");

    const ControlLock lock(domain.gate);
    const bool basic = domain.attributes->domain_attr->mr_mode == FI_MR_BASIC;
    *mr_ = {.base = base,
            .size = piece.iov_len,
            .origin = basic ? base : attributes.offset,
            .readable = (attributes.access & FI_REMOTE_READ) != 0,
            .writable = (attributes.access & FI_REMOTE_WRITE) != 0,
            .auth_key = auth_key_of(domain, attributes)};
    handle.fid.key = basic ? ++domain.last_key : attributes.requested_key;
    handle.fid.mem_desc = this;
    listed_ = mr_->readable || mr_->writable;
    require(!listed_ || domain.regions.emplace(handle.fid.key, mr_).second, FI_ENOKEY,
            "another memory region has that key");
    if (domain.posts_mr_events)
        domain.events->post(FI_MR_COMPLETE, {&handle.fid.fid, attributes.context});
}

// No new access starts, and those under way must end first.
void MemoryRegion::close() {
    const bool idle = domain_->progress_until(close_timeout, [&] {
        if (std::exchange(listed_, false))
            domain_->regions.erase(handle.fid.key);
        return mr_.use_count() == 1;
    });
    require(idle, FI_EBUSY, "a peer is still transferring to or from the memory region");
    if (domain_->events)
        domain_->events->forget(handle.fid.fid);
}

void MemoryRegion::bind(fid &other, uint64_t flags) {
    if (other.fclass == FI_CLASS_EP || other.fclass == FI_CLASS_SEP)
        return; // every endpoint of the domain serves it anyway
    auto *counter = as<Counter>(&other);
    require(counter != nullptr && counter->domain.get() == domain_.get(), FI_EINVAL,
            "only a counter of its domain, or an endpoint, can be bound to a memory region");
    require(flags == FI_REMOTE_WRITE, FI_EBADFLAGS, "a memory region counts only FI_REMOTE_WRITE");
    const ControlLock lock(domain_->gate);
    counter_ = Held(*counter);
    mr_->writes = counter;
}

void MemoryRegion::control(int command, void *argument) {
    if (command == FI_ENABLE || command == FI_REFRESH)
        return;
    if (command != FI_GET_RAW_MR)
        refuse();
    const auto &raw = *static_cast<struct fi_mr_raw_attr *>(argument);
    require(std::exchange(*raw.key_size, sizeof handle.fid.key) >= sizeof handle.fid.key,
            FI_ETOOSMALL, "");
    std::memcpy(raw.raw_key, &handle.fid.key, sizeof handle.fid.key);
    *raw.base_addr = mr_->origin;
}

void map_raw_key(const struct fi_mr_map_raw &request) {
    require(request.key_size == sizeof *request.key, FI_EINVAL, "a raw key has 8 bytes");
    std::memcpy(request.key, request.raw_key, sizeof *request.key);
}

} // namespace softhfi::ofi
