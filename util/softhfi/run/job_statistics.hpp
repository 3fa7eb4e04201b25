#pragma once

#include <cstddef>
#include <string>

namespace softhfi::command {

// The file of `softhfi run --stats`. While the job runs, each endpoint appends a line to it as it
// closes; then the lines become one JSON document. There is thus no scratch file that could be left
// behind.
class JobStatistics {
public:
    explicit JobStatistics(const std::string &path); // makes the file, or empties it

    [[nodiscard]] const std::string &absolute_path() const noexcept { return path_; }

    // Writes the document, and gives the number of endpoints. If a line cannot be understood it
    // throws, and leaves the file as the ranks wrote it.
    [[nodiscard]] size_t gather() const;

private:
    std::string path_;
};

} // namespace softhfi::command
