// How a command describes itself to the command line. Only main.cpp sees the parsing library,
// which is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace lagline::cli {

/// Wrong usage: one line on standard error and exit status 2. Any other exception gives status 1.
/// Either way the message names the cause and the remedy.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Argument {
  /// "-o,--output" for an option, "RUN" for a positional argument.
  std::string names;
  /// A bool makes a flag, a vector an option that may be repeated.
  std::variant<bool*, std::string*, std::vector<std::string>*, std::optional<long>*,
               std::optional<double>*>
      target;
  std::string help;
  /// What the help shows after the option's name, such as "FILE".
  std::string value_name;
  bool required = false;
  /// For a vector: one use of the option takes all the plain words after it.
  bool takes_many = false;
};

class Command {
 public:
  virtual ~Command() = default;

  /// The options and positional arguments, pointing into this object.
  virtual std::vector<Argument> arguments() = 0;
  /// For a command that runs another: where everything from the first plain word on goes.
  virtual std::vector<std::string>* trailing_words() { return nullptr; }
  /// Returns the exit status.
  virtual int execute() = 0;
};

struct CommandEntry {
  std::string name;
  std::string summary;
  /// Shown below the options in the command's help.
  std::string examples;
  std::function<std::unique_ptr<Command>()> make;
};

inline std::vector<CommandEntry>& all_commands() {
  static std::vector<CommandEntry> commands;
  return commands;
}

/// A command's file defines one of these at namespace scope.
template <class T>
struct RegisterCommand {
  RegisterCommand(const char* name, const char* summary, const char* examples) {
    all_commands().push_back({name, summary, examples, [] { return std::make_unique<T>(); }});
  }
};

}  // namespace lagline::cli
