// Memory for the length of one call, whose size the program decides.
#pragma once

#include <cstddef>

namespace lagline::mpi {

class Scratch {
 public:
  [[gnu::always_inline]] explicit Scratch(size_t bytes) {
    if (bytes > sizeof small_) [[unlikely]] {
      borrow(bytes);
    }
  }
  [[gnu::always_inline]] ~Scratch() {
    if (data_ != small_) [[unlikely]] {
      give_back();
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// Null if there is no memory.
  template <class T>
  T* as() {
    return static_cast<T*>(data_);
  }

 private:
  void borrow(size_t bytes);
  void give_back();

  void* data_ = small_;
  alignas(8) unsigned char small_[1280];
};

/// The same for a size that is known to be at most `kBytes`.
template <size_t kBytes>
class FixedScratch {
 public:
  [[gnu::always_inline]] explicit FixedScratch(size_t /*bytes*/) {}

  template <class T>
  T* as() {
    return reinterpret_cast<T*>(data_);
  }

 private:
  alignas(8) unsigned char data_[kBytes];
};

}  // namespace lagline::mpi
