#include "softhfi/fabric/output.hpp"

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "softhfi/fabric/options.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi::fabric {

void print(const std::string &text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    checked(std::ferror(stdout) != 0 ? -1 : std::fflush(stdout), "standard output");
}

void print_warning(const std::string &text) {
    static std::set<std::string> given; // variants share most of their file
    if (given.insert(text).second)
        std::fprintf(stderr, "softhfi: warning: %s\n", text.c_str());
}

void write_file(const std::string &path, std::string_view text) {
    const Descriptor file(
        checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path.c_str()));
    while (!text.empty())
        text.remove_prefix(checked(write(file.get(), text.data(), text.size()), path.c_str()));
}

void protect_input(const std::string &input, const std::string &svg) {
    struct stat read{};
    struct stat written{};
    if (stat(input.c_str(), &read) == 0 && stat(svg.c_str(), &written) == 0 &&
        read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        throw UsageError(fmt::format("--svg would overwrite {}", input));
}

} // namespace softhfi::fabric
