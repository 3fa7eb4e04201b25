#include "prov/cxl/device/memory.hpp"

#include "prov/base/error.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace softhfi::cxl {
namespace {

constexpr uint64_t max_memory_bytes = uint64_t{1} << 40;
constexpr unsigned first_cqid = 2048; // the cache has those below
constexpr unsigned transfer_window = 256;

} // namespace

// The file is the memory's bytes and nothing else. It is never cut short, and its blocks are
// allocated now, so that a full disk cannot show up later as a signal.
void DeviceMemory::open_file(const char *path, uint64_t &size) {
    const int create = size != 0 ? O_CREAT : 0;
    file_ = Descriptor(checked(open(path, O_RDWR | O_CLOEXEC | create, 0666), path));
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
        throw Error(EBUSY, std::string(path) + " is the memory of another device");
    struct stat status{};
    checked(fstat(file_.get(), &status), path);
    if (size == 0)
        size = static_cast<uint64_t>(status.st_size);
    if (!S_ISREG(status.st_mode) || size == 0 || size % page_bytes != 0)
        throw Error(EINVAL, std::string(path) + " is not a file of whole 4 KiB pages");
    if (const int error = posix_fallocate(file_.get(), 0, static_cast<off_t>(size)))
        throw Error(error, std::string(path) + ": " + describe_errno(error));
}

DeviceMemory::DeviceMemory(uint64_t size, const char *file, Outbox &outbox) : outbox_(outbox) {
    if (size % page_bytes != 0 || size > max_memory_bytes)
        throw Error(EINVAL, "a device's memory is whole 4 KiB pages, up to 1 TiB");
    if (file != nullptr)
        open_file(file, size);
    if (size == 0)
        return;
    device_bias_.resize(size / page_bytes);
    const int flags = file_ ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *at = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file_.get(), 0);
    checked(at == MAP_FAILED ? -1 : 0, "mapping the device's memory");
    bytes_ = {static_cast<std::byte *>(at), size};
}

DeviceMemory::~DeviceMemory() {
    if (!bytes_.empty())
        munmap(bytes_.data(), bytes_.size());
}

int DeviceMemory::persist() const noexcept {
    if (!file_)
        return EOPNOTSUPP;
    return msync(bytes_.data(), bytes_.size(), MS_SYNC) == 0 ? 0 : errno;
}

void DeviceMemory::set_bias(uint64_t offset, uint64_t length, bool device) noexcept {
    for (uint64_t page = offset / page_bytes; page < (offset + length) / page_bytes; ++page)
        device_bias_[page] = device;
}

// The host gives up a whole page for a request for any of its lines.
std::vector<DeviceMemory::Transfer> DeviceMemory::stop_mapping() {
    mappable_ = false;
    std::vector<Transfer> transfers;
    transfers.reserve(mapped_.size());
    for (const uint64_t page : mapped_)
        transfers.push_back({Request::rd_own_no_data, page * page_bytes, line_bytes});
    return transfers;
}

void DeviceMemory::perform(const Transfer &transfer, uint64_t line) const noexcept {
    const uint64_t start = std::max(line * line_bytes, transfer.offset);
    const uint64_t end = std::min((line + 1) * line_bytes, transfer.offset + transfer.length);
    if (start >= end || transfer.request == Request::rd_own_no_data)
        return;
    std::byte *theirs = transfer.bytes + (start - transfer.offset);
    if (transfer.request == Request::rd_curr)
        std::memcpy(theirs, &bytes_[start], end - start);
    else
        std::memcpy(&bytes_[start], theirs, end - start);
}

bool DeviceMemory::advance(Transfer &transfer) {
    while (transfer.started < transfer.length && transfer.pending < transfer_window) {
        const uint64_t at = transfer.offset + transfer.started;
        const Piece piece = Piece::first_of(at, transfer.length - transfer.started);
        transfer.started += piece.size;
        const bool ours = device_bias_[at / page_bytes];
        if (ours && transfer.request != Request::rd_own_no_data &&
            (mapped_.empty() || !mapped_.contains(at / page_bytes))) {
            perform(transfer, piece.line);
            continue;
        }
        Request request = transfer.request;
        if (request == Request::wo_wr_inv && piece.whole())
            request = Request::wo_wr_inv_f;
        else if (request == Request::rd_curr && ours)
            request = Request::rd_own;
        outbox_.push(Message::make(Channel::request, request,
                                   first_cqid + piece.line % transfer_window, 0,
                                   device_memory_line + piece.line));
        ++transfer.pending;
        ++transfer.asked;
    }
    transfer_ = transfer.pending != 0 ? &transfer : nullptr;
    return transfer.pending == 0;
}

std::byte *DeviceMemory::locate(Message message, bool enabled) const noexcept {
    const uint64_t line = message.line - device_memory_line;
    return enabled && line < size() / line_bytes ? &bytes_[line * line_bytes] : nullptr;
}

void DeviceMemory::receive(Message message, bool enabled) {
    const uint64_t line = message.line - device_memory_line;
    const uint64_t page = line * line_bytes / page_bytes;
    if (message.opcode<MemoryRequest>() == MemoryRequest::mem_inv) {
        mapped_.erase(page);
        outbox_.push(Message::make(Channel::memory, MemoryCompletion::cmp, message.id()));
        return;
    }
    if (message.opcode<MemoryRequest>() != MemoryRequest::mem_rd) {
        if (transfer_ == nullptr || transfer_->pending == 0)
            protocol_error("the host forwarded an access that the device never made");
        perform(*transfer_, line);
        --transfer_->pending;
        return;
    }
    static constexpr Line nothing{};
    const std::byte *found = locate(message, enabled && (mappable_ || !message.has(Message::maps)));
    const unsigned flags = found == nullptr ? Message::poison : 0;
    auto completion = MemoryCompletion::cmp;
    if (found != nullptr && message.has(Message::maps)) {
        mapped_.insert(page);
        completion = MemoryCompletion::cmp_e;
    } else if (found != nullptr && !device_bias_[page]) {
        completion = MemoryCompletion::cmp_s;
    }
    outbox_.push(Message::make(Channel::memory_data, 0, message.id(), flags),
                 found == nullptr ? nothing.data() : found);
    outbox_.push(Message::make(Channel::memory, completion, message.id(), flags));
}

void DeviceMemory::receive(Message message, Data data, bool enabled) {
    std::byte *found = locate(message, enabled);
    if (found != nullptr)
        data.write_to(found);
    outbox_.push(Message::make(Channel::memory, MemoryCompletion::cmp, message.id(),
                               found == nullptr ? Message::poison : 0));
}

} // namespace softhfi::cxl
