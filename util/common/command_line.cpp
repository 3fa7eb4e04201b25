#include "util/common/command_line.hpp"

#include "prov/base/error.hpp"
#include "util/common/text.hpp"

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>

namespace softhfi {
namespace {

void report(std::string_view name, const std::string &message) {
    std::string prefix;
    for (const std::string_view word : split(name, ' '))
        prefix.append(word).append(": ");
    (void)std::fprintf(stderr, "%s%s\n", prefix.c_str(), message.c_str());
}

} // namespace

uint64_t whole_number(std::string_view option, std::string_view text, uint64_t least,
                      uint64_t most) {
    std::optional<uint64_t> value = parse<uint64_t>(text);
    // Below 2^53 a double holds every whole number exactly.
    if (const double real = parse<double>(text).value_or(-1);
        !value && real >= 0 && real < 0x1p53 && real == std::floor(real))
        value = static_cast<uint64_t>(real);
    if (!value || *value < least || *value > most)
        fail<UsageFailure>("{} takes a whole number from {} to {}, not '{}'", option, least, most,
                           text);
    return *value;
}

CLI::Option *OptionGroup::text(const std::string &name, const std::string &type,
                               const std::string &help, const Take &take) {
    return command_.add_option_function<std::string>(name, take, help)
        ->type_name(type)
        ->group(heading_);
}

CLI::Option *OptionGroup::word(const std::string &name, const std::string &type,
                               const std::string &help, std::string &into) {
    return text(name, type, help, [name, &into](const std::string &value) {
        if (value.empty())
            fail<UsageFailure>("{} cannot be empty", name);
        into = value;
    });
}

CLI::Option *OptionGroup::list(const std::string &name, const std::string &type,
                               const std::string &help, std::vector<std::string> &into) {
    return command_.add_option(name, into, help)->type_name(type)->group(heading_);
}

CLI::Option *OptionGroup::number(const std::string &name, const std::string &type,
                                 const std::string &help, double least, double most, double &into) {
    return text(name, type, help, [=, &into](const std::string &value) {
        into = parse<double>(value).value_or(NAN);
        if (std::isnan(into) || into < least || into > most)
            fail<UsageFailure>("{} takes a number from {:g} to {:g}, not '{}'", name, least, most,
                               value);
    });
}

CLI::Option *OptionGroup::flag(const std::string &name, const std::string &help, bool &into) {
    return command_.add_flag_callback(name, [&into] { into = true; }, help)->group(heading_);
}

CommandLine::CommandLine(const std::string &name, const std::string &summary)
    : app_(summary, name), version_(name.substr(0, name.find(' ')) + " " PACKAGE_VERSION) {
    app_.get_formatter()->column_width(32);
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", version_);
}

CommandLine::~CommandLine() = default;

CLI::App &CommandLine::subcommand(const std::string &name, const std::string &summary) {
    CLI::App &command = *app_.add_subcommand(name, summary);
    command.set_version_flag("--version", version_);
    return command;
}

std::optional<std::string> CommandLine::parse(std::vector<std::string> arguments) {
    try {
        std::ranges::reverse(arguments); // CLI11 takes them from the back.
        app_.parse(arguments);
        return std::nullopt;
    } catch (const CLI::CallForHelp &) {
        return app_.help();
    } catch (const CLI::CallForVersion &) {
        return version_ + "\n";
    } catch (const CLI::ParseError &error) {
        throw UsageFailure(error.what());
    }
}

int run_program(std::string_view name, int failure_status, const std::function<int()> &body) {
    try {
        const int status = body();
        checked(std::fflush(stdout), "standard output");
        return status;
    } catch (const UsageFailure &failure) {
        report(name, fmt::format("{}\nTry '{} --help'.", failure.what(), name));
        return usage_status;
    } catch (const std::exception &failure) {
        report(name, failure.what());
        return failure_status;
    }
}

} // namespace softhfi
