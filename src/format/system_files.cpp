#include "format/system_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace lagline::format {

int open_file(const char* path, int flags, unsigned mode) {
  return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

void close_file(int descriptor) {
  if (descriptor >= 0) syscall(SYS_close, descriptor);
}

int write_all(int descriptor, const void* bytes, size_t size) {
  const char* next = static_cast<const char*>(bytes);
  while (size > 0) {
    const long written = syscall(SYS_write, descriptor, next, size);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written < 0 ? errno : EIO;
    next += written;
    size -= written;
  }
  return 0;
}

std::string_view read_start(int descriptor, std::span<char> buffer) {
  if (descriptor < 0) return {};
  const long size = syscall(SYS_pread64, descriptor, buffer.data(), buffer.size(), 0);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

std::string_view read_start(const char* path, std::span<char> buffer) {
  const int descriptor = open_file(path, O_RDONLY | O_NONBLOCK);
  const std::string_view text = read_start(descriptor, buffer);
  close_file(descriptor);
  return text;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view each) { return text.starts_with(each); });
}

std::string_view after(std::string_view text, std::string_view marker) {
  const size_t found = text.find(marker);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(found + marker.size());
  return text;
}

std::string_view before(std::string_view text, char stop) {
  const size_t found = text.find(stop);
  return found == std::string_view::npos ? text : std::string_view(text.data(), found);
}

uint64_t hexadecimal_at(std::string_view text) {
  uint64_t value = 0;
  for (const char digit : text) {
    const bool is_letter = digit >= 'a' && digit <= 'f';
    if (!is_letter && (digit < '0' || digit > '9')) break;
    value = value << 4 | (is_letter ? digit - 'a' + 10 : digit - '0');
  }
  return value;
}

char* write_number(int32_t number, char* out) {
  char* end = out;
  for (; end == out || number > 0; number /= 10) *end++ = static_cast<char>('0' + number % 10);
  std::reverse(out, end);
  return end;
}

void copy_text(std::string_view text, std::span<char> out) {
  *std::copy_n(text.data(), std::min(text.size(), out.size() - 1), out.data()) = '\0';
}

int64_t number_at(std::string_view text, int index) {
  const auto blank = [&](size_t at) { return text[at] == ' ' || text[at] == '\t'; };
  size_t at = 0;
  for (int word = 0;; ++word) {
    while (at < text.size() && blank(at)) ++at;
    if (word == index) break;
    while (at < text.size() && !blank(at)) ++at;
  }
  uint64_t value = 0;
  for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
    value = value * 10 + (text[at] - '0');
  }
  return static_cast<int64_t>(value);
}

ProcStat::ProcStat(std::string_view text) {
  // The name may itself hold blanks and brackets.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open >= close || close + 2 >= text.size()) return;
  name_ = {text.data() + open + 1, close - open - 1};
  rest_ = {text.data() + close + 2, text.size() - close - 2};
}

ProcStat read_process_stat(int32_t pid, std::span<char> buffer) {
  return ProcStat(read_start(Text<40>("/proc/%d/stat", pid).c_str(), buffer));
}

int64_t seccomp_level(std::string_view status) {
  return number_at(after(status, "\nSeccomp:")) + number_at(after(status, "\nSeccomp_filters:"));
}

Text<72> host_name() {
  char name[72] = {};
  gethostname(name, sizeof name - 1);
  return Text<72>("%s", name);
}

Text<80> boot_identity() {
  char buffer[48];
  const std::string_view boot = before(read_start("/proc/sys/kernel/random/boot_id", buffer), '\n');
  char pid_namespace[32] = {};
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", pid_namespace, sizeof pid_namespace - 1);
  return Text<80>("%.*s %s", static_cast<int>(boot.size()), buffer, pid_namespace);
}

}  // namespace lagline::format
