#include "prov/wire/capture.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"

#include <algorithm>
#include <ctime>
#include <fcntl.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

struct FileHeader {
    uint32_t magic = 0xA1B23C4D; // times are in nanoseconds
    uint16_t major = 2;
    uint16_t minor = 4;
    uint64_t unused = 0;
    uint32_t snap_length = 65535;
    uint32_t link_type = 197; // ERF
};

struct RecordHeader {
    uint32_t seconds;
    uint32_t nanoseconds;
    uint32_t captured;
    uint32_t length;
    // The ERF header. Its time is fixed point, and its lengths are big-endian.
    uint64_t time;
    uint8_t type = 29; // one 9B packet
    uint8_t flags = 4; // records vary in length
    uint16_t record_length;
    uint16_t losses = 0;
    uint16_t wire_length;
};
static_assert(sizeof(FileHeader) == 24 && sizeof(RecordHeader) == 32);

constexpr uint32_t erf_header_bytes = 16;

} // namespace

Capture::Capture(const std::string &directory, Address endpoint) {
    std::string name = "softhfi-" + endpoint.text() + "-" + std::to_string(getpid());
    std::ranges::replace(name, ':', '-');
    for (unsigned again = 0; !file_; ++again) {
        path_ = directory + '/';
        path_ += name + (again == 0 ? "" : "-" + std::to_string(again)) + ".pcap";
        // The file holds the user's messages.
        const int fd = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST)
            file_ = Descriptor(checked(fd, ("FI_SOFTHFI_CAPTURE: " + path_).c_str()));
    }
    const FileHeader header;
    append(bytes_, bytes_of(header));
    flush();
}

void Capture::record(std::span<const packet::Frame> frames) noexcept try {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    const auto seconds = static_cast<uint32_t>(now.tv_sec);
    const auto nanoseconds = static_cast<uint32_t>(now.tv_nsec);
    for (const packet::Frame &frame : frames) {
        const auto size = static_cast<uint16_t>(frame.size());
        const RecordHeader header{
            .seconds = seconds,
            .nanoseconds = nanoseconds,
            .captured = size + erf_header_bytes,
            .length = size + erf_header_bytes,
            .time = uint64_t{seconds} << 32 | (uint64_t{nanoseconds} << 32) / 1'000'000'000,
            .record_length = htons(static_cast<uint16_t>(size + erf_header_bytes)),
            .wire_length = htons(size)};
        append(bytes_, bytes_of(header));
        frame.append_to(bytes_);
    }
    flush();
} catch (const std::bad_alloc &) {
    if (std::exchange(file_, {}))
        complain("FI_SOFTHFI_CAPTURE: out of memory, so %s ends here", path_.c_str());
    bytes_.clear();
}

void Capture::flush() noexcept {
    if (file_ &&
        write(file_.get(), bytes_.data(), bytes_.size()) != static_cast<ssize_t>(bytes_.size())) {
        complain("FI_SOFTHFI_CAPTURE: cannot write %s, so the capture ends here", path_.c_str());
        file_ = {};
    }
    bytes_.clear();
}

} // namespace softhfi::wire
