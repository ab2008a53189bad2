// A module's .eh_frame, read by libdw: for each instruction, how to get to the caller's frame.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/registers.h"
#include "observer/stack_memory.h"

struct Elf;
struct Dwarf_CFI_s;
struct Dwarf_Frame_s;

namespace lagline::observer {

class FrameRule {
 public:
  explicit FrameRule(Dwarf_Frame_s* frame);

  /// The function at which its thread began.
  bool is_outermost() const { return is_outermost_; }
  /// The kernel's frame around a signal handler. Its "caller" was interrupted, and made no call.
  bool is_signal_frame() const { return is_signal_frame_; }
  /// Whether the frame is found by the frame pointer, which then points just below the return
  /// address; and the bytes that its saved registers take, that address included.
  bool hangs_on_frame_pointer() const;
  uint64_t saved_bytes() const;

  /// Absent if a register or a word is missing.
  std::optional<Registers> caller_of(const Registers& callee, StackMemory& memory) const;

 private:
  struct Operation {
    uint8_t atom;
    uint64_t first;
    uint64_t second;
  };
  /// A DWARF expression in `operations_`. It gives a register's value, or where that was saved.
  struct Recipe {
    uint32_t begin = 0;
    uint32_t end = 0;
    uint8_t target = 0;
    bool gives_value = false;
  };

  std::optional<uint64_t> evaluate(const Recipe& recipe, const Registers& registers, uint64_t cfa,
                                   StackMemory& memory) const;

  std::vector<Operation> operations_;
  Recipe cfa_;
  std::vector<Recipe> saved_;
  unsigned return_register_ = Registers::kProgramCounter;
  bool is_outermost_ = false;
  bool is_signal_frame_ = false;
};

/// Any thread may use it.
class FrameTable {
 public:
  /// Both read all that they need at once, so a file that changes later does no harm.
  explicit FrameTable(int descriptor);
  explicit FrameTable(std::vector<char> image);
  ~FrameTable();
  FrameTable(const FrameTable&) = delete;
  FrameTable& operator=(const FrameTable&) = delete;

  bool is_readable() const { return cfi_ != nullptr; }
  /// For an address in the ELF file; null if there is none. It lives as long as the table.
  const FrameRule* rule_at(uint64_t address);

 private:
  struct Row {
    uint64_t begin;
    FrameRule rule;
  };

  std::vector<char> image_;
  Elf* elf_ = nullptr;
  Dwarf_CFI_s* cfi_ = nullptr;
  std::mutex mutex_;
  /// By their ends.
  std::multimap<uint64_t, Row> rows_;
};

/// The processes of a host mostly run the same code, and share its tables.
class FrameTables {
 public:
  /// By `Module::key`. Null if there is none yet.
  std::shared_ptr<FrameTable> find(const std::string& key);
  /// Returns the one that is kept, which is another if that came first.
  std::shared_ptr<FrameTable> add(const std::string& key, const std::shared_ptr<FrameTable>& table);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<FrameTable>> tables_;
};

}  // namespace lagline::observer
