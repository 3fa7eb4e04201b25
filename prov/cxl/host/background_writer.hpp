#pragma once

#include "prov/base/descriptor.hpp"

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace softhfi::cxl {

// Writes text to a file from a thread of its own. The thread that serves a region's faults must not
// write to the application's files: a system call that has faulted may hold that file's lock.
class BackgroundWriter {
public:
    explicit BackgroundWriter(Descriptor file);
    ~BackgroundWriter() { finish(); }

    // Takes the text and leaves it empty. It waits only if the file is far behind.
    void take(std::string &text) noexcept;
    // Waits until all has been written. Returns the first errno value, or 0.
    int finish() noexcept;

private:
    void run() noexcept;

    Descriptor file_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::string queued_;
    bool finishing_ = false;
    int error_ = 0;
    std::thread thread_;
};

} // namespace softhfi::cxl
