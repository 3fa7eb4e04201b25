#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <zlib.h>

namespace softhfi::tpacf {

// A file's bytes, inflated if it is gzipped. "-" is the standard input.
class InputFile {
public:
    explicit InputFile(const std::string &path);

    [[nodiscard]] bool is_gzipped() const noexcept { return gzdirect(file_.get()) == 0; }

    // Fills `into`, unless the file ends first, and says how much it read. Throws if it is damaged.
    size_t read(std::span<char> into);

private:
    std::unique_ptr<gzFile_s, int (*)(gzFile_s *)> file_;
};

// Gives nothing for a file that can be read only once, such as a pipe or the standard input.
std::optional<size_t> regular_file_size(const std::string &path);

} // namespace softhfi::tpacf
