// How each probe's part of the command line joins `lagline run` and `lagline doctor`.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"

namespace lagline::cli {

/// What `lagline run` is about to start.
struct Launch {
  std::vector<std::string> command;
  /// The injected library.
  std::filesystem::path guest;
  /// The command's whole environment.
  std::map<std::string, std::string> environment;
  /// Each name given to --counters. A probe removes those that it takes; any left are refused.
  std::vector<std::string> counters;
  /// Sources that the user switched off, such as "cuda" by --no-cuda.
  std::vector<std::string> disabled;
};

/// An option names a file that is of no use. It is wrong usage, but with exit status 1.
struct UnusableFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class RunExtension {
 public:
  virtual ~RunExtension() = default;

  /// The source that `--no-NAME` switches off.
  virtual std::string source() const = 0;
  /// More options for `lagline run`.
  virtual std::vector<Argument> arguments() { return {}; }
  /// Called before anything is written, unless the source is off. UsageError and UnusableFile
  /// refuse the launch. After any other exception, the job runs without the source.
  virtual void prepare(Launch& /*launch*/) {}
  /// Called in its place if the source is off. Throws if an option that needs the source was given.
  virtual void check_off() const {}
};

/// One line of `lagline doctor`.
struct Diagnosis {
  std::string name;
  bool available = false;
  /// What was found, or why it cannot be measured.
  std::string detail;
  /// How to enable it.
  std::string remedy;
};

class DoctorExtension {
 public:
  virtual ~DoctorExtension() = default;

  /// More options for `lagline doctor`.
  virtual std::vector<Argument> arguments() { return {}; }
  /// Returns true if an option asked for a listing, and it was printed in place of the diagnoses.
  virtual bool print_listing() { return false; }
  virtual std::vector<Diagnosis> diagnose() = 0;
};

template <class Base>
std::vector<std::function<std::unique_ptr<Base>()>>& extensions_of() {
  static std::vector<std::function<std::unique_ptr<Base>()>> makers;
  return makers;
}

/// A probe's file defines one of these at namespace scope for each extension.
template <class Base, class T>
struct RegisterExtension {
  RegisterExtension() {
    extensions_of<Base>().push_back([] { return std::make_unique<T>(); });
  }
};

/// The injected library that belongs to this `lagline`. Throws if it is missing.
std::filesystem::path guest_library();

}  // namespace lagline::cli
