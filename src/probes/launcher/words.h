// A launcher's command line, as it is read and rewritten before the launcher's own code runs.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace lagline::launcher {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);

/// A new string that is never freed. If there is no memory, `otherwise`.
[[gnu::format(printf, 2, 3)]] const char* printed(const char* otherwise, const char* pattern, ...);

class Words {
 public:
  Words(int count, char** words);

  /// The words before it name a command of the launcher's.
  void set_first_option(size_t at) { first_option_ = at; }

  size_t size() const { return size_; }
  const char* operator[](size_t at) const { return at < size_ ? words_[at] : ""; }
  /// Whether the word is one of the launcher's options or their values, and not the program's.
  bool is_option(size_t at) const;
  /// The first of these options, whatever its number of dashes, or else size().
  size_t find(std::initializer_list<std::string_view> names, size_t from = 1) const;

  void insert(size_t at, std::initializer_list<const char*> words);
  void replace(size_t at, const char* word);

  /// Starts the launcher again if anything was changed. If that fails, it goes on as it was.
  void apply() const;

 private:
  const char** words_;
  size_t size_;
  size_t first_option_ = 1;
  bool changed_ = false;
  bool failed_ = false;
};

}  // namespace lagline::launcher
