#include "util/tpacf/io/input_file.hpp"

#include "util/tpacf/failure.hpp"

#include <cstring>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi::tpacf {

InputFile::InputFile(const std::string &path)
    : file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_)
        fail("{}", std::strerror(errno));
    gzbuffer(file_.get(), 64 << 10);
}

size_t InputFile::read(std::span<char> into) {
    const size_t got = gzfread(into.data(), 1, into.size(), file_.get());
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error == Z_ERRNO)
        fail("{}", std::strerror(errno));
    if (error != Z_OK)
        fail("the gzip data is {}", error == Z_BUF_ERROR ? "cut short" : "damaged");
    return got;
}

std::optional<size_t> regular_file_size(const std::string &path) {
    struct stat status{};
    if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return {};
    return status.st_size;
}

} // namespace softhfi::tpacf
