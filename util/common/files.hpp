#pragma once

#include <string>
#include <string_view>

namespace softhfi {

// Replaces a file all at once, or not at all. "-" is the standard output. It, the standard error,
// /dev/fd/N and anything that is not a regular file are simply written to, under whatever name.
void write_file(const std::string &path, std::string_view text);

// Throws now if write_file() could not, so that a long count is not lost at its end.
void check_writable(const std::string &path);

// As an input, "-" is the standard input. Two outputs that name descriptors follow each other.
bool writes_over_input(const std::string &output, const std::string &input);
bool writes_over_output(const std::string &output, const std::string &other);

void make_directory(const std::string &path); // and its parents

} // namespace softhfi
