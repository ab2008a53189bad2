#include "probes/launcher/words.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "format/system_files.h"

namespace lagline::launcher {
namespace {

bool is_program_file(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool names_program(const char* word) {
  const char* path = std::getenv("PATH");
  for (std::string_view list = path != nullptr ? path : ""; !list.empty();
       list = format::after(list, ":")) {
    const std::string_view folder = format::before(list, ':');
    const format::Path file("%.*s/%s", static_cast<int>(folder.size()), folder.data(), word);
    if (is_program_file(file.c_str())) return true;
  }
  return is_program_file(word);
}

std::string_view without_dashes(std::string_view word) {
  while (word.starts_with('-')) word.remove_prefix(1);
  return word;
}

/// As in `--ntasks=2` and `-n2`.
bool holds_its_value(std::string_view option) {
  return option.find('=') != std::string_view::npos ||
         (option.size() > 2 && option[1] != '-' && option[2] >= '0' && option[2] <= '9');
}

}  // namespace

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), word) != choices.end();
}

const char* printed(const char* otherwise, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  char* text = nullptr;
  const int size = vasprintf(&text, pattern, values);
  va_end(values);
  return size >= 0 ? text : otherwise;
}

Words::Words(int count, char** words)
    : words_(static_cast<const char**>(std::calloc(count + 1, sizeof(char*)))),
      size_(words_ != nullptr ? count : 0) {
  std::copy_n(words, size_, words_);
}

/// Not every launcher's options are known here, so a word after one is taken for its value unless
/// it names a program.
bool Words::is_option(size_t at) const {
  bool in_program = false;
  int certain_values = 0;
  bool may_be_value = false;
  for (size_t i = first_option_; i <= at && i < size_; ++i) {
    const std::string_view word = words_[i];
    if (word == ":") {
      in_program = may_be_value = false;
      certain_values = 0;
    } else if (in_program) {
      continue;
    } else if (certain_values > 0) {
      --certain_values;
    } else if (word.starts_with('-')) {
      const std::string_view name = without_dashes(word);
      in_program = name.empty();
      // These take NAME VALUE, or NAME=VALUE.
      const bool sets_variable = is_one_of(name, {"genv", "env"});
      const bool has_one_word = first_option_ > 1 || std::strchr((*this)[i + 1], '=') != nullptr;
      certain_values = sets_variable ? (has_one_word ? 1 : 2)
                       : is_one_of(name, {"mca", "gmca", "omca", "prtemca", "pmixmca"}) ? 2
                       : is_one_of(name, {"J", "job-name", "launcher", "launcher-exec", "bootstrap",
                                          "bootstrap-exec", "rmk"})
                           ? 1
                           : 0;
      may_be_value = certain_values == 0 && !holds_its_value(word);
    } else {
      in_program = !may_be_value || names_program(words_[i]);
      may_be_value = false;
    }
  }
  return !in_program && at < size_;
}

size_t Words::find(std::initializer_list<std::string_view> names, size_t from) const {
  for (size_t at = from; at < size_; ++at) {
    const std::string_view word = format::before(words_[at], '=');
    if (word.starts_with('-') && is_one_of(without_dashes(word), names) && is_option(at)) return at;
  }
  return size_;
}

void Words::insert(size_t at, std::initializer_list<const char*> words) {
  void* larger =
      at <= size_ ? std::realloc(words_, (size_ + words.size() + 1) * sizeof(char*)) : nullptr;
  failed_ = failed_ || larger == nullptr;
  if (larger == nullptr) return;
  words_ = static_cast<const char**>(larger);
  std::copy_backward(words_ + at, words_ + size_ + 1, words_ + size_ + 1 + words.size());
  std::copy(words.begin(), words.end(), words_ + at);
  size_ += words.size();
  changed_ = true;
}

void Words::replace(size_t at, const char* word) {
  if (at >= size_) return;
  words_[at] = word;
  changed_ = true;
}

void Words::apply() const {
  // By the path that it was started by, so that it keeps its name.
  if (changed_ && !failed_) syscall(SYS_execve, getauxval(AT_EXECFN), words_, environ);
}

}  // namespace lagline::launcher
