#pragma once

#include <string>
#include <string_view>

namespace softhfi {

// Replaces a file atomically. "-" is the standard output. Descriptors such as /dev/fd/N, devices,
// pipes, and a file that is open as the standard output or error are written to and not replaced.
void write_file(const std::string &path, std::string_view text);

// Throws now if write_file() could not, so that a long count is not lost at its end.
void check_writable(const std::string &path);

// True if writing `output` would destroy the other file. As an input, "-" is the standard input.
// Two outputs that both name descriptors do not clash, because one is written after the other.
bool writes_over_input(const std::string &output, const std::string &input);
bool writes_over_output(const std::string &output, const std::string &other);

void make_directory(const std::string &path); // and its parents

} // namespace softhfi
