// Which file a descriptor stands for. It is learnt when the program opens it or, for one that came
// from elsewhere (inherited, dup, mkstemp, a socket), at its first use. It is forgotten at its
// close.
#pragma once

#include <cstdio>

#include "probes/posix/state.h"

namespace lagline::posix {

[[gnu::always_inline]] inline Entry entry_of(int descriptor) {
  const State* known = state();
  if (known == nullptr || static_cast<uint32_t>(descriptor) >= kMaxDescriptors) return kForeign;
  return known->descriptors[descriptor].load(std::memory_order_relaxed);
}

/// -1 for a stream in memory, or none.
[[gnu::always_inline]] inline int descriptor_of(const FILE* stream) {
  constexpr int kIsFile = 0x2000;
  return stream != nullptr && (stream->_flags & kIsFile) != 0 ? stream->_fileno : -1;
}

void remember(int descriptor, Entry entry);
void forget(int descriptor);
void forget_range(uint32_t first, uint32_t last);

/// Asks the kernel about a descriptor that is kUnknown. Never returns kUnknown.
Entry discover(int descriptor, Caller caller);

/// The same for any descriptor. kForeign if the call is to be left alone.
[[gnu::always_inline]] inline Entry file_of(int descriptor, Caller caller) {
  if (must_pass(caller)) [[unlikely]] {
    return kForeign;
  }
  const Entry entry = entry_of(descriptor);
  return __builtin_expect(entry != kUnknown, true) ? entry : discover(descriptor, caller);
}

/// The file that was just opened by `path`, which is relative to the descriptor `folder`.
Entry opened_file(int descriptor, int folder, std::string_view path);

/// Whether the path is in /proc, /sys or /dev, where nothing is stored.
bool is_system_path(std::string_view path);

/// The descriptor's full path, in `buffer`. Empty if it is not a stored file or a folder.
std::span<char> stored_path(int descriptor, std::span<char> buffer, uint64_t& size_bytes);

}  // namespace lagline::posix
