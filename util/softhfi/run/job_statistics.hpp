#pragma once

#include <cstddef>
#include <string>

namespace softhfi::command {

struct JobSummary {
    size_t endpoints = 0;
    bool carried_traffic = false; // any message, read, write or atomic
};

// The file of `softhfi run --stats`. While the job runs, each endpoint keeps a line in it. The
// lines then become one JSON document. There is thus no scratch file that could be left behind.
class JobStatistics {
public:
    explicit JobStatistics(const std::string &path); // makes the file, or empties it

    [[nodiscard]] const std::string &absolute_path() const noexcept { return path_; }

    // Writes the document. If a line cannot be understood it throws, and leaves the file as the
    // ranks wrote it.
    [[nodiscard]] JobSummary gather() const;

private:
    std::string path_;
};

} // namespace softhfi::command
