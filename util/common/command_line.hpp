// What every program does with its command line, over CLI11. CLI11's parser is slow to compile, so
// command_line.cpp compiles it once for all of them: link util/common/libcommand_line.la.
#pragma once

#include "util/common/failure.hpp"

#include <CLI/App.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softhfi {

constexpr int usage_status = 2;

// The number that the text spells, as 1000 or as 1e3. Throws UsageFailure if it is out of range.
uint64_t whole_number(std::string_view option, std::string_view text, uint64_t least,
                      uint64_t most);

// Adds options to a command, under one heading of its help. A name without dashes is a positional
// argument. Values are checked here, so that every program refuses them in the same words.
class OptionGroup {
public:
    using Take = std::function<void(const std::string &)>;

    explicit OptionGroup(CLI::App &command, std::string heading = "Options")
        : command_(command), heading_(std::move(heading)) {}

    // `take` gets the value, and throws UsageFailure to refuse it.
    CLI::Option *text(const std::string &name, const std::string &type, const std::string &help,
                      const Take &take);
    // Takes any text that is not empty.
    CLI::Option *word(const std::string &name, const std::string &type, const std::string &help,
                      std::string &into);
    CLI::Option *list(const std::string &name, const std::string &type, const std::string &help,
                      std::vector<std::string> &into);
    CLI::Option *number(const std::string &name, const std::string &type, const std::string &help,
                        double least, double most, double &into);
    CLI::Option *flag(const std::string &name, const std::string &help, bool &into);

    // `into` is an integer, or an optional one, that can hold `most`.
    template <class Into> CLI::Option *whole(const std::string &name, const std::string &help,
                                             uint64_t least, uint64_t most, Into &into) {
        return text(name, "N", help, [=, &into](const std::string &value) {
            store(whole_number(name, value, least, most), into);
        });
    }

private:
    template <class Integer> static void store(uint64_t value, Integer &into) {
        into = static_cast<Integer>(value);
    }
    template <class Integer> static void store(uint64_t value, std::optional<Integer> &into) {
        into = static_cast<Integer>(value);
    }

    CLI::App &command_;
    std::string heading_;
};

// A program's parser. The program and each subcommand answer --help and --version.
class CommandLine {
public:
    // `name` is the command as the user types it, such as "tpacf" or "softhfi cxl".
    CommandLine(const std::string &name, const std::string &summary);
    CommandLine(const CommandLine &) = delete;
    CommandLine &operator=(const CommandLine &) = delete;
    ~CommandLine();

    [[nodiscard]] CLI::App &app() noexcept { return app_; }
    // A command line names at most one subcommand.
    CLI::App &subcommand(const std::string &name, const std::string &summary);

    // Parses the words that follow the program's name, or throws UsageFailure. If they ask for the
    // help or the version, it returns that text, and the program should only print it.
    [[nodiscard]] std::optional<std::string> parse(std::vector<std::string> arguments);

private:
    CLI::App app_;
    std::string version_;
};

// Runs a program's body and returns its exit status. An exception is reported on standard error,
// and gives `usage_status` if it is a UsageFailure. Any other, or lost output, gives
// `failure_status`.
int run_program(std::string_view name, int failure_status, const std::function<int()> &body);

} // namespace softhfi
