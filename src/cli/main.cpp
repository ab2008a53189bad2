// Parses the command line and turns errors into one line and an exit status.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "cli/command.h"
#include "cli/manual.h"
#include "cli/program_file.h"
#include "cli/spelling.h"

namespace lagline::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

void print_overview() {
  fmt::print(
      "Lagline says where a job's time went and why the run was slow.\n\n"
      "Usage: lagline COMMAND [OPTIONS]\n\nCommands:\n");
  for (const CommandEntry& entry : all_commands()) {
    fmt::print("  {:<8} {}\n", entry.name, entry.summary);
  }
  fmt::print(
      "\nStart with:  lagline run -- mpirun -n 4 ./solver\n"
      "`lagline COMMAND --help` describes a command; `lagline --version` gives the version.\n");
}

void declare(CLI::App& app, const Argument& argument) {
  CLI::Option* option = std::visit(
      [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(argument.names, *target, argument.help);
        } else {
          return app.add_option(argument.names, *target, argument.help)
              ->type_name(argument.value_name);
        }
      },
      argument.target);
  option->required(argument.required);
  if (option->nonpositional()) option->allow_extra_args(argument.takes_many);
}

/// Whether `word` is an option whose value is the next word.
bool takes_next_word(const CLI::App& app, const std::string& word) {
  const CLI::Option* option = app.get_option_no_throw(word);
  return option != nullptr && option->get_items_expected_min() > 0;
}

/// An unset shell variable leaves an option without its value, which would take the next word.
void check_values(const CLI::App& app, const std::vector<std::string>& words) {
  for (size_t i = 0; i + 1 < words.size() && words[i] != "--"; ++i) {
    if (!words[i].starts_with('-') || !takes_next_word(app, words[i])) continue;
    const std::string& value = words[++i];
    const std::string name = value.substr(0, value.find('='));
    if (value == "--" || (value.starts_with('-') && app.get_option_no_throw(name) != nullptr)) {
      throw UsageError(fmt::format("{} has no value; give one before '{}'", words[i - 1], value));
    }
  }
}

/// Moves the wrapped command out of `words`, so that its own options are never read as ours.
std::vector<std::string> take_trailing_words(const CLI::App& app, std::vector<std::string>& words) {
  size_t own = 0;
  while (own < words.size() && words[own] != "--" && words[own].starts_with('-')) {
    own += takes_next_word(app, words[own]) ? 2 : 1;
  }
  if (own >= words.size()) return {};
  std::vector<std::string> trailing(words.begin() + own + (words[own] == "--" ? 1 : 0),
                                    words.end());
  words.resize(own);
  return trailing;
}

int parse_and_execute(const CommandEntry& entry, std::vector<std::string> words) {
  const std::unique_ptr<Command> command = entry.make();
  CLI::App app(entry.summary, "lagline " + entry.name);
  app.allow_extras();
  for (const Argument& argument : command->arguments()) declare(app, argument);
  if (auto* trailing = command->trailing_words()) *trailing = take_trailing_words(app, words);
  check_values(app, words);

  const std::string remedy = fmt::format("see `lagline {} --help`", entry.name);
  std::string problem;
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::string help = app.help();
    if (command->trailing_words() != nullptr) {
      help.insert(help.find('\n', help.find("[OPTIONS]")), fmt::format(" {}", kTrailingWords));
    }
    // Not as the library's footer, which its later versions reflow.
    fmt::print("{}\n\n{}\n", help.substr(0, help.find_last_not_of('\n') + 1), entry.examples);
    return 0;
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    std::vector<std::string> names;
    for (const CLI::Option* option : app.get_options()) names.push_back(option->get_name());
    throw UsageError(fmt::format("{} '{}'; {}{}",
                                 extra.starts_with('-') ? "unknown option" : "unexpected argument",
                                 extra, did_you_mean(extra, names), remedy));
  }
  if (!problem.empty()) throw UsageError(fmt::format("{}; {}", problem, remedy));
  return command->execute();
}

int dispatch(const std::vector<std::string>& words) {
  std::sort(all_commands().begin(), all_commands().end(),
            [](const CommandEntry& a, const CommandEntry& b) { return a.name < b.name; });
  if (words.empty()) throw UsageError("no command given; `lagline --help` lists the commands");
  const std::string& first = words.front();
  if (first == "help" && words.size() > 1 && words[1] != "help")
    return dispatch({words[1], "--help"});
  if (first == "--help" || first == "-h" || first == "help") {
    print_overview();
    return 0;
  }
  if (first == "--version") {
    fmt::print("lagline {}\n", LAGLINE_VERSION);
    return 0;
  }
  if (first == "--man-page" || first == "--bash-completion") {
    fmt::print("{}", (first == "--man-page" ? man_page : bash_completion)(all_commands()));
    return 0;
  }
  std::vector<std::string> names;
  for (const CommandEntry& entry : all_commands()) {
    if (entry.name == first) return parse_and_execute(entry, {words.begin() + 1, words.end()});
    names.push_back(entry.name);
  }
  if (find_program(first)) {
    throw UsageError(
        fmt::format("unknown command '{0}'; to record it, write `lagline run -- {0} ...`", first));
  }
  throw UsageError(fmt::format("unknown {} '{}'; {}`lagline --help` lists the commands",
                               first.starts_with('-') ? "option" : "command", first,
                               did_you_mean(first, names)));
}

}  // namespace
}  // namespace lagline::cli

int main(int argc, char** argv) {
  using namespace lagline::cli;
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::perror("lagline: cannot write to standard output");
    return kExitFailure;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lagline: %s\n", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? kExitUsage : kExitFailure;
  }
}
