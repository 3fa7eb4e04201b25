#include "prov/base/mapping.hpp"

#include "prov/base/error.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi {
namespace {
constexpr int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
}

Descriptor create_shared_memory(const char *label, size_t size) {
    Descriptor memory(
        checked(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create"));
    checked(ftruncate(memory.get(), static_cast<off_t>(size)), "sizing shared memory");
    checked(fcntl(memory.get(), F_ADD_SEALS, seals), "sealing shared memory");
    return memory;
}

Mapping::Mapping(size_t size) {
    map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

Mapping::Mapping(const Descriptor &memory, size_t size) {
    struct stat status{};
    const int found = fcntl(memory.get(), F_GET_SEALS);
    if (found < 0 || (found & seals) != seals || fstat(memory.get(), &status) != 0 ||
        static_cast<size_t>(status.st_size) != size)
        throw Error(EIO, "shared memory is unsealed or of the wrong size");
    map(size, MAP_SHARED, memory.get());
}

Mapping::~Mapping() {
    if (*this)
        munmap(bytes_.data(), bytes_.size());
}

void Mapping::map(size_t size, int flags, int fd) {
    void *at = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    checked(at == MAP_FAILED ? -1 : 0, "mmap");
    madvise(at, size, MADV_DONTFORK);
    bytes_ = {static_cast<std::byte *>(at), size};
}

void Mapping::protect_from(size_t offset) const {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const MutableBytes pages = bytes_.subspan((offset + page - 1) / page * page);
    checked(mprotect(pages.data(), pages.size(), PROT_READ), "mprotect");
}

} // namespace softhfi
