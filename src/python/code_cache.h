// Turns code objects into functions and lines.
//
// A code object may be freed and another made at its address, with its name, its file and its
// table of lines at their old addresses too. So no address is trusted: an entry keeps the bytes
// that it was made from, and is used only while the process still holds the same. What the cache
// saves is system calls, since one gathers those bytes for a whole stack.
#pragma once

#include <unordered_map>

#include "python/runtime.h"
#include "python/stack.h"

namespace lagline::python {

class Code {
 public:
  /// Null for the interpreter's own glue, which no traceback shows.
  const std::shared_ptr<const Function>& function() const { return function_; }
  /// `offset` is in bytes, and negative before the first instruction. Absent beyond the code.
  std::optional<uint32_t> line_at(int64_t offset);

 private:
  friend class CodeCache;

  std::shared_ptr<const Function> function_;
  int minor_ = 0;
  int32_t first_line_ = 0;
  int64_t instruction_bytes_ = 0;
  std::vector<uint8_t> lines_;
  /// An outer frame stands at one instruction for many samples.
  std::optional<std::pair<int64_t, uint32_t>> last_line_;
  std::vector<std::pair<Extent, std::vector<uint8_t>>> evidence_;
};

class CodeCache {
 public:
  CodeCache(Memory& memory, const Runtime& runtime) : memory_(memory), runtime_(runtime) {}

  /// Brings these up to date, and returns false if one is no code object.
  bool refresh(std::span<const Address> codes);
  /// New code is read piece by piece, and may have been replaced meanwhile. This tells whether all
  /// that the last refresh() has added is still there.
  bool confirm_news();
  /// One of the last refresh().
  Code& at(Address code) { return codes_.at(code); }

 private:
  void settle_news();
  void forget_changed(std::span<const Address> codes);
  std::optional<Code> read_code(Address address);
  std::optional<std::string> read_text(Address address, Code& code);
  bool read_lines(Address address, Code& code);
  const uint8_t* read_evidence(Extent extent, Code& code);

  Memory& memory_;
  const Runtime& runtime_;
  std::unordered_map<Address, Code> codes_;
  size_t held_bytes_ = 0;
  std::vector<Address> news_;
  std::vector<Extent> extents_;
  std::vector<uint8_t> present_;
};

}  // namespace lagline::python
