#include "prov/base/statistics.hpp"

#include "prov/base/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

namespace softhfi {
namespace {

constexpr int format_version = 1;
constexpr Time refresh_interval = std::chrono::seconds(1);
// One page, since a signal can end a write only between pages.
constexpr size_t padded_line_bytes = 4096;

std::string padded(std::string line) {
    line.resize(std::max(line.size(), padded_line_bytes - 1), ' ');
    return line + '\n';
}

} // namespace

JsonObject counters_json(const Counters &counters) {
    JsonObject object;
    counters.for_each([&](const char *name, uint64_t value) { object.add(name, value); });
    return object;
}

StatisticsLine::StatisticsLine(const Parameters &parameters, Address endpoint,
                               const Counters &counters)
    : parameters_(parameters), endpoint_(endpoint), counters_(counters) {
    if (parameters.stats && !parameters.stats_path.empty())
        reserve();
}

std::string StatisticsLine::text(bool closed) const {
    utsname system{};
    uname(&system);
    return JsonObject()
        .add("version", format_version)
        .add("host", system.nodename)
        .add("pid", getpid())
        .add("address", endpoint_.text())
        .add("closed", closed)
        .add("counters", counters_json(counters_))
        .text();
}

// If this fails, close() tries again and reports why.
void StatisticsLine::reserve() {
    const char *path = parameters_.stats_path.c_str();
    if (struct stat status{}; stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return;
    Descriptor file(open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
    written_ = padded(text(false));
    if (!file || write(file.get(), written_.data(), written_.size()) != std::ssize(written_))
        return;
    offset_ = lseek(file.get(), 0, SEEK_CUR) - std::ssize(written_);
    if (fcntl(file.get(), F_SETFL, 0) == 0) // with O_APPEND, pwrite would append too
        file_ = std::move(file);
}

// Returns false if the line has lost its place, as when somebody has emptied the file.
bool StatisticsLine::rewrite(std::string line) {
    line = padded(std::move(line));
    std::string found(written_.size(), '\0');
    if (!file_ || line.size() != written_.size() ||
        pread(file_.get(), found.data(), found.size(), offset_) < 0 || found != written_ ||
        pwrite(file_.get(), line.data(), line.size(), offset_) != std::ssize(line))
        return false;
    written_ = std::move(line);
    return true;
}

void StatisticsLine::append(const std::string &line) const {
    const std::string &path = parameters_.stats_path;
    const std::string what = "FI_SOFTHFI_STATS: " + path;
    Descriptor file;
    if (!path.empty())
        file = Descriptor(checked(
            open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666), what.c_str()));
    // One write, so that the lines of ranks that close together do not mix.
    const ssize_t written =
        checked(write(file ? file.get() : STDERR_FILENO, line.data(), line.size()), what.c_str());
    if (written != std::ssize(line))
        throw Error(ENOSPC, what + ": the line was cut short");
}

void StatisticsLine::refresh() noexcept {
    if (file_ && SteadyClock().now() >= next_refresh_)
        update();
}

void StatisticsLine::update() noexcept {
    if (!file_)
        return;
    next_refresh_ = SteadyClock().now() + refresh_interval;
    try {
        rewrite(text(false));
    } catch (const std::bad_alloc &) {
        next_refresh_ = {};
    }
}

void StatisticsLine::close() {
    if (parameters_.stats && !rewrite(text(true)))
        append(text(true) + '\n');
}

} // namespace softhfi
