// A hash table of fixed capacity that remembers which entries are yet to be written.
#pragma once

#include <initializer_list>

#include "recorder/recorder.h"

namespace lagline::recorder {

inline uint32_t hash_of(std::initializer_list<uint64_t> parts) {
  uint64_t hash = 0;
  for (const uint64_t part : parts) hash = ((hash >> 29 ^ hash) + part) * 0x9E3779B97F4A7C15;
  return hash >> 32;
}

/// Entries never move. The caller locks. A `Key` has `hash()` and `==`.
template <class Key, class Value, uint32_t kCapacity>
class BoundedTable {
 public:
  bool reserve() {
    entries_ = static_cast<Entry*>(recorder::reserve(kCapacity * sizeof(Entry)));
    index_ = static_cast<uint32_t*>(recorder::reserve(kSlots * sizeof(uint32_t)));
    return entries_ != nullptr && index_ != nullptr;
  }

  /// The key's value, marked as changed. A new one is zero, and is made only while the table holds
  /// fewer than `limit`; otherwise the result is null.
  Value* touch(const Key& key, uint32_t limit = kCapacity) {
    uint32_t slot = key.hash() % kSlots;
    while (index_[slot] != 0 && !(entries_[index_[slot] - 1].key == key))
      slot = (slot + 1) % kSlots;
    if (index_[slot] == 0) {
      if (size_ >= limit) return nullptr;
      entries_[size_].key = key;
      index_[slot] = ++size_;
    }
    Entry& entry = entries_[index_[slot] - 1];
    entry.changed = true;
    return &entry.value;
  }

  /// The value that was made after so many others, marked as changed.
  Value& touch_at(uint32_t index) {
    entries_[index].changed = true;
    return entries_[index].value;
  }

  uint32_t size() const { return size_; }

  /// Visits up to `budget` changed values, going on from where the last visit stopped.
  void take_changed(uint32_t budget, auto&& visit) {
    for (uint32_t looked = 0; looked < size_ && budget > 0; ++looked) {
      cursor_ = (cursor_ + 1) % size_;
      Entry& entry = entries_[cursor_];
      if (!entry.changed) continue;
      entry.changed = false;
      visit(entry.value);
      --budget;
    }
  }

 private:
  static constexpr uint32_t kSlots = 2 * kCapacity;

  struct Entry {
    Key key;
    Value value;
    bool changed;
  };

  Entry* entries_ = nullptr;
  uint32_t* index_ = nullptr;
  uint32_t size_ = 0;
  uint32_t cursor_ = 0;
};

/// For tables whose key is a few small numbers.
struct PackedKey {
  uint64_t bits;

  uint32_t hash() const { return hash_of({bits}); }
  bool operator==(const PackedKey&) const = default;
};

}  // namespace lagline::recorder
