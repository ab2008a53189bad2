#include "python/interpreter.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

namespace lagline::python {
namespace {

constexpr size_t kMostStates = 2048;
/// Of the kernel's id in glibc's `struct pthread`, which a `pthread_t` points to.
#ifdef __x86_64__
constexpr size_t kPthreadTid = 720;
#else
constexpr size_t kPthreadTid = 208;
#endif
constexpr size_t kGilBytes = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));

using ThreadCopy = Copy<192>;
using FrameCopy = Copy<112>;

/// Since 3.11 a thread's frames lie side by side, so a frame's callers are fetched with it.
class Neighbourhood {
 public:
  Neighbourhood(Memory& memory, size_t reach) : memory_(memory), reach_(reach) {}

  bool copy(Extent wanted, void* out) {
    const auto holds = [&](const Block& block) {
      return block.extent.contains(wanted.begin) &&
             block.extent.contains(wanted.begin + wanted.bytes - 1);
    };
    Block* block = std::ranges::find_if(blocks_, holds);
    if (block == std::end(blocks_)) {
      constexpr size_t kSmallestPage = 4096;
      const size_t before = std::min<size_t>(wanted.begin % kSmallestPage, reach_);
      block = std::ranges::min_element(blocks_, {}, &Block::last_use);
      block->extent = {wanted.begin - before, before + wanted.bytes};
      if (!memory_.copy(block->extent, block->bytes)) return false;
    }
    block->last_use = ++uses_;
    std::memcpy(out, block->bytes + (wanted.begin - block->extent.begin), wanted.bytes);
    return true;
  }

  static constexpr size_t kFarthest = 3072;

 private:
  struct Block {
    Extent extent;
    size_t last_use = 0;
    uint8_t bytes[kFarthest + sizeof(FrameCopy)];
  };

  Memory& memory_;
  size_t reach_;
  size_t uses_ = 0;
  /// The stack of frames, the native stack, and a generator.
  Block blocks_[3];
};

}  // namespace

int32_t Interpreter::tid_of(uint64_t id) {
  if (runtime_.layout.minor >= 12) return id <= INT32_MAX ? static_cast<int32_t>(id) : 0;
  // 3.11 has the kernel's id too, but keeps the parent's after a fork.
  return memory_.value_at<int32_t>(id + kPthreadTid).value_or(0);
}

void Interpreter::list_threads() {
  const Layout& layout = runtime_.layout;
  const auto pointer_at = [&](Address at) { return memory_.value_at<Address>(at).value_or(0); };
  states_.clear();
  gils_.clear();
  size_t steps = 0;
  for (Address interpreter = pointer_at(runtime_.state + layout.runtime.interpreters);
       interpreter != 0 && ++steps < kMostStates;
       interpreter = pointer_at(interpreter + layout.interpreter.next)) {
    const Address gil = layout.minor >= 12 ? pointer_at(interpreter + layout.interpreter.gil)
                                           : runtime_.state + layout.runtime.gil;
    gils_.push_back(gil);
    Address address = pointer_at(interpreter + layout.interpreter.threads);
    while (address != 0 && ++steps < kMostStates) {
      const auto state = memory_.value_at<ThreadCopy>(address);
      if (!state || state->field(layout.thread.interpreter) != interpreter) break;
      const uint64_t id = state->field(layout.thread.id);
      if (const int32_t tid = tid_of(id); tid > 0) {
        states_.emplace(tid, ThreadState{address, interpreter, gil, id});
      }
      address = state->field(layout.thread.next);
    }
  }
}

std::vector<int32_t> Interpreter::threads() {
  list_threads();
  std::vector<int32_t> tids;
  for (const auto& [tid, state] : states_) {
    if (tids.empty() || tids.back() != tid) tids.push_back(tid);
  }
  return tids;
}

bool Interpreter::is_gil(Address futex) const {
  return std::ranges::any_of(gils_, [&](Address gil) { return futex - gil < kGilBytes; });
}

std::optional<Interpreter::Top> Interpreter::read_top(const ThreadState& state) {
  const Layout& layout = runtime_.layout;
  struct {
    ThreadCopy thread;
    Copy<kGilLocked + 8> gil;
    int32_t collecting;
  } now{};
  const Extent parts[] = {{state.address, sizeof now.thread},
                          {state.gil, sizeof now.gil},
                          {state.interpreter + layout.interpreter.collecting, sizeof(int32_t)}};
  if (!memory_.gather(parts, &now) || now.thread.field(layout.thread.id) != state.id ||
      now.thread.field(layout.thread.interpreter) != state.interpreter) {
    return std::nullopt;
  }
  Top top{state, now.thread.field(layout.thread.frame)};
  if (layout.minor == 11 || layout.minor == 12) {
    const auto frame = memory_.value_at<Address>(top.frame + layout.thread.inner_frame);
    if (!frame) return std::nullopt;
    top.frame = *frame;
  }
  top.holds_gil =
      now.gil.field<int32_t>(kGilLocked) == 1 && now.gil.field(kGilHolder) == state.address;
  top.is_collecting = top.holds_gil && now.collecting == 1;
  return top;
}

/// The state that holds its GIL or else, of those with frames, the newest interpreter's.
std::optional<Interpreter::Top> Interpreter::find_top(int32_t tid) {
  std::optional<Top> best;
  const auto rank = [](const Top& top) { return std::pair(top.holds_gil, top.frame != 0); };
  for (auto [each, end] = states_.equal_range(tid); each != end; ++each) {
    const std::optional<Top> top = read_top(each->second);
    if (top && (!best || rank(*top) > rank(*best))) best = top;
  }
  return best;
}

std::optional<Interpreter::Chain> Interpreter::walk(Address frame) {
  const Layout& layout = runtime_.layout;
  const auto& fields = layout.frame;
  const size_t bytes = std::max({size_t{fields.previous} + 8, size_t{fields.code} + 8,
                                 size_t{fields.instruction} + 8, size_t{fields.owner} + 1});
  if (bytes > sizeof(FrameCopy)) return std::nullopt;
  Neighbourhood frames(memory_, layout.minor >= 11 ? Neighbourhood::kFarthest : 0);
  Chain chain;
  // Brent's test for a circle.
  Address landmark = 0;
  for (size_t step = 1; frame != 0; ++step) {
    FrameCopy copy{};
    if (frame == landmark || frame % 8 != 0 || step > 4 * kMostFrames ||
        !frames.copy({frame, bytes}, &copy)) {
      return std::nullopt;
    }
    if (std::has_single_bit(step)) landmark = frame;
    // 3.14 keeps a flag in the pointer.
    RawFrame raw{frame, copy.field(fields.code) & ~Address{1}};
    const auto owner = copy.field<uint8_t>(fields.owner);
    frame = copy.field(fields.previous);
    if (layout.minor >= 12 && owner >= kOwnedByNativeCode) {
      if (!chain.frames.empty()) chain.frames.back().is_entry = true;
      continue;
    }
    chain.is_cut = chain.frames.size() == kMostFrames;
    if (chain.is_cut) break;
    if (layout.minor >= 11) {
      raw.offset = static_cast<int64_t>(copy.field(fields.instruction) - raw.code -
                                        layout.code.instructions);
    } else {
      raw.offset = int64_t{copy.field<int32_t>(fields.instruction)} * (layout.minor == 10 ? 2 : 1);
    }
    raw.is_entry = layout.minor <= 10 || (layout.minor == 11 && owner != 0);
    chain.frames.push_back(raw);
  }
  // A generator that has just yielded has no caller any more.
  const bool has_root = chain.is_cut || chain.frames.empty() || chain.frames.back().is_entry;
  return has_root ? std::optional(std::move(chain)) : std::nullopt;
}

std::optional<Stack> Interpreter::name(const Chain& chain) {
  std::vector<Address> addresses;
  addresses.reserve(chain.frames.size());
  for (const RawFrame& raw : chain.frames) addresses.push_back(raw.code);
  if (!codes_.refresh(addresses) || !codes_.confirm_news()) return std::nullopt;
  Stack stack{.is_cut = chain.is_cut};
  stack.frames.reserve(chain.frames.size());
  for (const RawFrame& raw : chain.frames) {
    Code& code = codes_.at(raw.code);
    if (!code.function()) continue;
    const std::optional<uint32_t> line = code.line_at(raw.offset);
    if (!line) return std::nullopt;
    stack.frames.push_back({code.function(), *line, raw.is_entry});
    stack.is_importing |= code.function()->file.starts_with("<frozen importlib._bootstrap");
  }
  return stack;
}

std::optional<Stack> Interpreter::read(int32_t tid) {
  std::optional<Top> top = find_top(tid);
  // A thread of native code gets a new state each time that it calls Python.
  if (!top || top->frame == 0) {
    list_threads();
    if (!states_.contains(tid)) return Stack{};
    top = find_top(tid);
  }
  std::optional<Chain> chain = top ? walk(top->frame) : std::nullopt;
  std::optional<Stack> stack = chain ? name(*chain) : std::nullopt;
  if (!stack) return std::nullopt;
  const std::optional<Top> again = read_top(top->state);
  std::optional<Chain> later = again ? walk(again->frame) : std::nullopt;
  if (!later || later->frames.size() != chain->frames.size()) return std::nullopt;
  // The innermost frame may have gone on within its function.
  if (!later->frames.empty()) later->frames[0].offset = chain->frames[0].offset;
  if (later->frames != chain->frames || !codes_.confirm_news()) return std::nullopt;
  stack->holds_gil = top->holds_gil;
  stack->is_collecting = top->is_collecting;
  return stack;
}

}  // namespace lagline::python
