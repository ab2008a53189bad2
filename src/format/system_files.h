// Small files, such as those of /proc, through bare system calls: these allocate nothing, are no
// cancellation points and are never intercepted.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

namespace lagline::format {

/// printf into a buffer of its own. What does not fit is cut.
template <size_t kCapacity>
class Text {
 public:
  Text() { text_[0] = '\0'; }
  [[gnu::format(printf, 2, 3)]] explicit Text(const char* pattern, ...) {
    va_list values;
    va_start(values, pattern);
    std::vsnprintf(text_, kCapacity, pattern, values);
    va_end(values);
  }

  const char* c_str() const { return text_; }
  std::string_view view() const { return text_; }

 private:
  char text_[kCapacity];
};

using Path = Text<4096>;

/// Close-on-exec. Returns -1 and sets errno on failure.
int open_file(const char* path, int flags, unsigned mode = 0666);
void close_file(int descriptor);
/// Returns 0, or the error that kept part of the bytes from being written.
int write_all(int descriptor, const void* bytes, size_t size);

/// The start of a file, in `buffer`. Empty if it cannot be read.
std::string_view read_start(int descriptor, std::span<char> buffer);
std::string_view read_start(const char* path, std::span<char> buffer);

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts);
/// What follows the first `marker`; empty if there is none.
std::string_view after(std::string_view text, std::string_view marker);
/// What precedes the first `stop`; everything if there is none.
std::string_view before(std::string_view text, char stop);
/// The number that is the index-th of the blank-separated words, or 0.
int64_t number_at(std::string_view text, int index = 0);
/// The number, in lower-case hexadecimal, with which the text begins.
uint64_t hexadecimal_at(std::string_view text);
/// Writes the decimal digits of a number that is not negative, and returns their end.
/// std::to_chars would export its table of digits, and printf needs much stack.
char* write_number(int32_t number, char* out);

/// Copies as much as fits before a closing zero.
void copy_text(std::string_view text, std::span<char> out);

/// A process's or thread's `stat` file.
class ProcStat {
 public:
  explicit ProcStat(std::string_view text);

  bool valid() const { return !rest_.empty(); }
  std::string_view name() const { return name_; }
  char state() const { return valid() ? rest_[0] : '?'; }
  int32_t parent() const { return field(4); }
  int32_t group() const { return field(5); }
  int32_t session() const { return field(6); }
  bool has_terminal() const { return field(7) != 0; }
  /// The child of a fork, which has not become another program.
  bool is_forked() const { return (field(9) & 0x40) != 0; }
  bool is_exiting() const { return (field(9) & 0x4) != 0; }
  /// A signal has ended it (PF_SIGNALED) or will (SIGKILL is pending), or it is gone.
  bool is_being_killed() const {
    return !valid() || (field(9) & 0x400) != 0 || (field(31) & 0x100) != 0;
  }
  int64_t minor_faults() const { return field(10); }
  int64_t major_faults() const { return field(12); }
  int64_t cpu_jiffies() const { return field(14) + field(15); }
  int64_t children_jiffies() const { return field(16) + field(17); }
  int64_t system_jiffies() const { return field(15); }
  int32_t threads() const { return field(20); }
  uint64_t start_jiffies() const { return field(22); }
  /// An exec changes it.
  uint64_t stack_start() const { return field(28); }
  int32_t cpu() const { return field(39); }
  /// Of a zombie, as from waitpid.
  int exit_status() const { return field(52); }

 private:
  /// Numbered as in proc(5).
  int64_t field(int number) const { return number_at(rest_, number - 3); }

  std::string_view name_;
  std::string_view rest_;
};

ProcStat read_process_stat(int32_t pid, std::span<char> buffer);

/// From a `status` file: a number that grows with each seccomp filter.
int64_t seccomp_level(std::string_view status);

Text<72> host_name();

/// Names this boot of this host and this process's view of its pids.
Text<80> boot_identity();

}  // namespace lagline::format
