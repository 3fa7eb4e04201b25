#include "util/fabric/predict/recording.hpp"

#include "prov/base/error.hpp"
#include "prov/packet/crc32.hpp"
#include "util/common/failure.hpp"

#include <fstream>

namespace softhfi::fabric {
namespace {

struct FileHead {
    std::array<char, 16> magic{"softhfi compute"};
    uint32_t version = 1;
    uint32_t sections = 0;
};

struct SectionHead {
    uint32_t rank;
    uint32_t crc; // of its entries
    uint64_t entries;
};

void append_bytes(std::string &to, Bytes bytes) {
    to.append(reinterpret_cast<const char *>(bytes.data()), bytes.size());
}

} // namespace

std::string Recording::bytes() const {
    FileHead head;
    for (const auto &[rank, starts] : ranks_)
        head.sections += static_cast<uint32_t>(starts.size());
    std::string result;
    append_bytes(result, bytes_of(head));
    for (const auto &[rank, starts] : ranks_) {
        for (const Entries &entries : starts) {
            const Bytes body = std::as_bytes(std::span(entries));
            append_bytes(result,
                         bytes_of(SectionHead{rank, packet::crc32(0, body), entries.size()}));
            append_bytes(result, body);
        }
    }
    return result;
}

Recording Recording::read(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    checked(file ? 0 : -1, path.c_str());
    const auto fill = [&](auto *into, size_t count = 1) {
        return !!file.read(reinterpret_cast<char *>(into),
                           static_cast<std::streamsize>(count * sizeof *into));
    };
    FileHead head;
    if (!fill(&head) || head.magic != FileHead().magic)
        fail("{} is not a recording: make one with --record, or give --compute measured or none",
             path);
    if (head.version != FileHead().version)
        fail("{} is a recording of version {}, and this program reads only version {}", path,
             head.version, FileHead().version);
    Recording recording;
    for (size_t room = most_entries; head.sections-- > 0;) {
        SectionHead section{};
        if (!fill(&section) || section.entries > room)
            fail("{} is cut short or damaged", path);
        room -= section.entries;
        Entries &entries = recording.add(section.rank);
        entries.resize(section.entries);
        if (!fill(entries.data(), entries.size()) ||
            packet::crc32(0, std::as_bytes(std::span(entries))) != section.crc)
            fail("{} is cut short or damaged", path);
    }
    return recording;
}

const Recording::Entries *Recording::find(uint32_t rank, size_t start) const {
    const auto found = ranks_.find(rank);
    return found != ranks_.end() && start < found->second.size() ? &found->second[start] : nullptr;
}

} // namespace softhfi::fabric
