#include "util/tpacf/io/plain_file.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/input_file.hpp"

#include <cstring>
#include <fcntl.h>
#include <unistd.h>

namespace softhfi::tpacf {

PlainFile::PlainFile(const std::string &path) : path_(path.starts_with('/') ? path : "./" + path) {
    InputFile file(path_);
    if (!file.is_gzipped())
        return;

    const char *const chosen = std::getenv("TMPDIR");
    const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    const auto require = [&](bool done) {
        if (!done)
            fail("cannot inflate it in {}: {}; set TMPDIR, or gunzip it", directory,
                 std::strerror(errno));
    };
    std::string name = directory + "/tpacf-XXXXXX";
    const int fd = mkostemp(name.data(), O_CLOEXEC);
    require(fd >= 0);
    unlink(name.c_str());
    copy_.reset(fdopen(fd, "wb"));
    require(copy_ != nullptr);

    std::string block(size_t{1} << 20, '\0');
    while (const size_t size = file.read(block))
        require(std::fwrite(block.data(), 1, size, copy_.get()) == size);
    require(std::fflush(copy_.get()) == 0);
    path_ = fmt::format("/proc/self/fd/{}", fd);
}

} // namespace softhfi::tpacf
