// A hash table for the replay's inner loop: one array, and no allocation for an entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace lagline::analysis {

using std::size_t;

/// Keys come from `format::mix`. References last until the next addition or removal.
template <class Value>
class KeyTable {
 public:
  /// The key's value, and whether it has just been added.
  std::pair<Value&, bool> find_or_add(uint64_t key) {
    if (size_ >= most_) grow();
    Slot& slot = slots_[position_of(key)];
    if (slot.key != kEmpty) return {slot.value, false};
    slot = {key | 1, {}};
    ++size_;
    return {slot.value, true};
  }

  /// Removes and returns the key's value if there is one, and else adds this one.
  std::optional<Value> take_or_add(uint64_t key, const Value& value) {
    const size_t at = position_of(key);
    if (slots_[at].key == kEmpty) {
      slots_[at] = {key | 1, value};
      if (++size_ >= most_) grow();
      return std::nullopt;
    }
    const Value found = slots_[at].value;
    remove_at(at);
    return found;
  }

  /// The key must be there.
  void remove(uint64_t key) { remove_at(position_of(key)); }

  size_t size() const { return size_; }

  /// Visits each value, and leaves the table empty.
  void drain(auto&& visit) {
    const KeyTable full = std::exchange(*this, {});
    for (const Slot& slot : full.slots_) {
      if (slot.key != kEmpty) visit(slot.value);
    }
  }

 private:
  /// A stored key has its lowest bit set.
  static constexpr uint64_t kEmpty = 0;

  struct Slot {
    uint64_t key = kEmpty;
    Value value = {};
  };

  size_t home_of(uint64_t key) const { return key >> shift_; }
  size_t after(size_t at) const { return (at + 1) & mask_; }

  size_t position_of(uint64_t key) const {
    size_t at = home_of(key);
    while (slots_[at].key != kEmpty && slots_[at].key != (key | 1)) at = after(at);
    return at;
  }

  void remove_at(size_t hole) {
    // Later entries that had to pass the hole move into it.
    for (size_t at = after(hole); slots_[at].key != kEmpty; at = after(at)) {
      if (((at - home_of(slots_[at].key)) & mask_) < ((at - hole) & mask_)) continue;
      slots_[hole] = slots_[at];
      hole = at;
    }
    slots_[hole].key = kEmpty;
    --size_;
  }

  [[gnu::noinline]] void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    --shift_;
    mask_ = slots_.size() - 1;
    // Each collision is a mispredicted branch, so a table that fits the cache is kept emptier.
    most_ = slots_.size() / (slots_.size() <= (1 << 12) ? 8 : 2);
    for (const Slot& slot : old) {
      if (slot.key != kEmpty) slots_[position_of(slot.key)] = slot;
    }
  }

  int shift_ = 64 - 8;
  std::vector<Slot> slots_ = std::vector<Slot>(1 << 8);
  size_t mask_ = slots_.size() - 1;
  size_t most_ = slots_.size() / 8;
  size_t size_ = 0;
};

}  // namespace lagline::analysis
