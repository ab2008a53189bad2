#include "cli/manual.h"

#include <fmt/format.h>

#include <algorithm>

namespace lagline::cli {
namespace {

constexpr const char* kManHead = R"(.TH LAGLINE 1 "" "Lagline {}" "User Commands"
.SH NAME
lagline \- say where a parallel job's time went and why the run was slow
.SH SYNOPSIS
.B lagline
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Lagline profiles unmodified MPI, CUDA, Kokkos and threaded programs.
.B lagline run
records a job into a folder, the run, which the other commands read.
.SH OPTIONS
.TP
.BR \-h ", " \-\-help
List the commands, or after a command describe it
.TP
.B \-\-version
Print the version
.TP
.BR \-\-man\-page ", " \-\-bash\-completion
Print this page, or the script that completes commands in bash
.SH COMMANDS
)";

constexpr const char* kManFoot = R"(.SH EXIT STATUS
.B lagline run
ends as its command did.
The others give 0 for success, 1 for a failure and 2 for wrong usage.
.SH SEE ALSO
The manual, in
.I share/doc/lagline
under the installation's prefix.
)";

constexpr const char* kCompletionHead = R"bash(# Completes lagline's commands and options in bash.

_lagline() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local commands='' flags='' valued='' words='' wraps='' at
  local -A choices=()
)bash";

constexpr const char* kCompletionFoot = R"bash(  esac
  COMPREPLY=()
  # Where the words of the command that is to be run begin.
  for ((at = 2; at <= COMP_CWORD; at++)); do
    if [[ " $valued " == *" ${COMP_WORDS[at]} "* ]]; then
      at=$((at + 1))
    elif [[ ${COMP_WORDS[at]} == = ]]; then
      at=$((at + 1))
    elif [[ ${COMP_WORDS[at]} != -* || ${COMP_WORDS[at - 1]} == -- ]]; then
      break
    fi
  done
  if ((COMP_CWORD == 1)); then
    words="$commands --help --version"
  elif [[ -n $wraps ]] && ((at <= COMP_CWORD)); then
    if declare -F _command_offset >/dev/null; then
      _command_offset "$at"
    elif ((at == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return 0
  elif [[ " $valued " == *" $before "* ]]; then
    words=${choices[$before]:-}
  elif [[ $word == -* ]]; then
    words="--help $flags $valued"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _lagline lagline
)bash";

std::vector<std::string> pieces_between(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  for (size_t at = text.find(separator); at != text.npos; at = text.find(separator)) {
    pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces.emplace_back(text);
  return pieces;
}

std::string with_all_replaced(std::string_view text, std::string_view from, std::string_view to) {
  return fmt::format("{}", fmt::join(pieces_between(text, from), to));
}

/// No line of it can be taken for a request, and hyphens and quotes stay as they are typed.
std::string as_roff(std::string_view text) {
  std::string escaped = with_all_replaced(text, "\\", "\\e");
  for (const auto& [from, to] :
       {std::pair{"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n", "\n\\&"}}) {
    escaped = with_all_replaced(escaped, from, to);
  }
  return "\\&" + escaped;
}

bool names_an_option(const Argument& argument) { return argument.names.starts_with('-'); }

std::string man_section(const CommandEntry& entry) {
  const std::unique_ptr<Command> command = entry.make();
  std::string usage;
  std::string list;
  for (const Argument& argument : command->arguments()) {
    const bool repeats = std::holds_alternative<std::vector<std::string>*>(argument.target);
    const std::string names = with_all_replaced(argument.names, ",", ", ");
    const std::string value = argument.value_name.empty() ? "" : " " + argument.value_name;
    list += fmt::format(".TP\n\\fB{}\\fI{}\\fR\n{}\n", as_roff(names), as_roff(value),
                        as_roff(argument.help));
    if (argument.required || !names_an_option(argument)) {
      usage +=
          fmt::format(argument.required ? fmt::runtime(" {}{}{}") : fmt::runtime(" [{}{}{}]"),
                      pieces_between(argument.names, ",").front(), value, repeats ? "..." : "");
    }
  }
  if (command->trailing_words() != nullptr) usage += fmt::format(" {}", kTrailingWords);
  return fmt::format(".SS lagline {} [OPTIONS]{}\n{}.\n{}.PP\n.nf\n{}\n.fi\n", entry.name,
                     as_roff(usage), as_roff(entry.summary), list, as_roff(entry.examples));
}

/// The words of a help text that ends in a list such as "site, path (default) or function".
std::vector<std::string> choices_in(const std::string& help) {
  const std::string list = with_all_replaced(pieces_between(help, ": ").back(), " (default)", "");
  std::vector<std::string> words = pieces_between(with_all_replaced(list, " or ", ", "), ", ");
  const bool single_words = std::all_of(words.begin(), words.end(), [](const std::string& word) {
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == word.npos;
  });
  return single_words && words.size() > 1 ? words : std::vector<std::string>{};
}

std::string completion_case(const CommandEntry& entry) {
  const std::unique_ptr<Command> command = entry.make();
  std::string lines = command->trailing_words() != nullptr ? "      wraps=yes\n" : "";
  for (const Argument& argument : command->arguments()) {
    if (!names_an_option(argument)) continue;
    const bool is_flag = std::holds_alternative<bool*>(argument.target);
    const std::vector<std::string> choices = choices_in(argument.help);
    for (const std::string& name : pieces_between(argument.names, ",")) {
      lines += fmt::format("      {}+=' {}'\n", is_flag ? "flags" : "valued", name);
      if (is_flag || choices.empty()) continue;
      lines += fmt::format("      choices[{}]='{}'\n", name, fmt::join(choices, " "));
    }
  }
  return fmt::format("    {})\n{}      ;;\n", entry.name, lines);
}

}  // namespace

std::string man_page(const std::vector<CommandEntry>& commands) {
  std::string page = fmt::format(kManHead, LAGLINE_VERSION);
  for (const CommandEntry& entry : commands) page += man_section(entry);
  return page + kManFoot;
}

std::string bash_completion(const std::vector<CommandEntry>& commands) {
  std::string script = kCompletionHead;
  for (const CommandEntry& entry : commands) {
    script += fmt::format("  commands+=' {}'\n", entry.name);
  }
  script += "  case ${COMP_WORDS[1]} in\n";
  for (const CommandEntry& entry : commands) script += completion_case(entry);
  return script + kCompletionFoot;
}

}  // namespace lagline::cli
