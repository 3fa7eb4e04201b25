#pragma once

#include <cstdio>
#include <memory>
#include <string>

namespace softhfi::tpacf {

// A file that is not gzipped: the one named, or else an unlinked copy in TMPDIR, which disappears
// with this object. CFITSIO would inflate all of a table in memory, unused columns too.
class PlainFile {
public:
    explicit PlainFile(const std::string &path);

    [[nodiscard]] const std::string &path() const noexcept { return path_; } // begins with / or ./

private:
    std::string path_;
    std::unique_ptr<FILE, int (*)(FILE *)> copy_{nullptr, std::fclose};
};

} // namespace softhfi::tpacf
