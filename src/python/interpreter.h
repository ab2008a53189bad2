// Reads the threads of a CPython that is running. It only ever reads: the program is neither
// stopped nor signalled, and no lock of the interpreter's is taken.
//
// So a stack can change while it is read. Each is read twice, with its names in between, and counts
// only if both readings agree. Every loop over the process's pointers is bounded.
#pragma once

#include <map>

#include "python/code_cache.h"

namespace lagline::python {

inline constexpr size_t kMostFrames = 256;

/// For one thread of the reader at a time.
class Interpreter {
 public:
  Interpreter(Memory& memory, const Runtime& runtime)
      : memory_(memory), runtime_(runtime), codes_(memory, runtime_) {}
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  const Runtime& runtime() const { return runtime_; }
  /// The kernel's ids of the threads that the interpreter knows. They need not exist.
  std::vector<int32_t> threads();
  /// Absent if the thread's state was torn, or made no sense.
  std::optional<Stack> read(int32_t tid);
  /// Whether a thread that sleeps on this futex waits for a GIL.
  bool is_gil(Address futex) const;

 private:
  struct ThreadState {
    Address address = 0;
    Address interpreter = 0;
    Address gil = 0;
    uint64_t id = 0;
  };
  struct RawFrame {
    Address address = 0;
    Address code = 0;
    /// In bytes from the code's first instruction.
    int64_t offset = 0;
    bool is_entry = false;

    bool operator==(const RawFrame&) const = default;
  };
  struct Chain {
    std::vector<RawFrame> frames;
    bool is_cut = false;
  };
  /// A thread state as it is now.
  struct Top {
    ThreadState state;
    Address frame = 0;
    bool holds_gil = false;
    bool is_collecting = false;
  };

  void list_threads();
  int32_t tid_of(uint64_t id);
  std::optional<Top> read_top(const ThreadState& state);
  std::optional<Top> find_top(int32_t tid);
  std::optional<Chain> walk(Address frame);
  std::optional<Stack> name(const Chain& chain);

  Memory& memory_;
  const Runtime runtime_;
  CodeCache codes_;
  /// A thread has a state in each interpreter that it has run in.
  std::multimap<int32_t, ThreadState> states_;
  std::vector<Address> gils_;
};

}  // namespace lagline::python
