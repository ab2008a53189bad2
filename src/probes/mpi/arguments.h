// Reads a call's arguments by their position in the C function, whatever the ABI and the language,
// and hands them on.
#pragma once

#include <utility>

#include "probes/mpi/communicators.h"
#include "probes/mpi/datatypes.h"

#define LAGLINE_INLINE [[gnu::always_inline]] inline

namespace lagline::mpi {

template <class Result, size_t... kPositions>
LAGLINE_INLINE Result call_with(void* function, Frame& frame, std::index_sequence<kPositions...>) {
  return reinterpret_cast<Result (*)(decltype(Word{kPositions})...)>(function)(
      frame[kPositions]...);
}

/// Calls the next definition with at least `words` arguments. Surplus ones do no harm.
LAGLINE_INLINE Word call_next(const EntryPoint& entry, Frame& frame, size_t words) {
  void* next = entry.next.load(std::memory_order_relaxed);
  if (words <= 4) return call_with<Word>(next, frame, std::make_index_sequence<4>());
  if (words <= 6) return call_with<Word>(next, frame, std::make_index_sequence<6>());
  if (words <= 8) return call_with<Word>(next, frame, std::make_index_sequence<8>());
  if (words <= 10) return call_with<Word>(next, frame, std::make_index_sequence<10>());
  if (words <= 12) return call_with<Word>(next, frame, std::make_index_sequence<12>());
  return call_with<Word>(next, frame, std::make_index_sequence<16>());
}

/// Hands a call on as it came.
Word pass_on(const EntryPoint& entry, Frame& frame);

template <Language kLanguage>
class Arguments {
 public:
  static constexpr bool kFortran = kLanguage == Language::fortran;
  /// Fortran adds `ierror`, and the lengths of up to two strings.
  static constexpr size_t kMostAdded = kFortran ? 3 : 0;

  LAGLINE_INLINE Arguments(const EntryPoint& entry, Frame& frame) : entry_(entry), frame_(frame) {}

  LAGLINE_INLINE const EntryPoint& entry() const { return entry_; }

  template <class T>
  LAGLINE_INLINE T* pointer(size_t position) const {
    return reinterpret_cast<T*>(frame_[position]);
  }

  LAGLINE_INLINE int integer(size_t position) const {
    return kFortran ? *pointer<int>(position) : static_cast<int>(frame_[position]);
  }

  LAGLINE_INLINE int64_t count(size_t position) const {
    if (!entry_.large_counts) return integer(position);
    return kFortran ? *pointer<int64_t>(position) : static_cast<int64_t>(frame_[position]);
  }

  LAGLINE_INLINE int64_t count_in(size_t position, size_t index) const {
    return entry_.large_counts ? pointer<int64_t>(position)[index] : pointer<int>(position)[index];
  }

  /// A handle that is passed by value in C.
  LAGLINE_INLINE Word handle(size_t position) const {
    return kFortran ? *pointer<uint32_t>(position) : frame_[position] & library.handle_mask;
  }

  /// A handle that is passed by address, or in an array.
  LAGLINE_INLINE Word handle_in(size_t position, size_t index = 0) const {
    if (kFortran || library.abi.handle_bytes == 4) return pointer<uint32_t>(position)[index];
    return pointer<Word>(position)[index];
  }

  LAGLINE_INLINE static Word key_of(Word handle) { return kFortran ? fortran_key(handle) : handle; }

  LAGLINE_INLINE static Word c_handle(Word (*convert)(int), Word handle) {
    return kFortran ? to_c(convert, handle) : handle;
  }

  LAGLINE_INLINE Word key_in(size_t position, size_t index = 0) const {
    return key_of(handle_in(position, index));
  }

  LAGLINE_INLINE void copy_keys(size_t position, size_t count, Word* keys) const {
    if (kFortran || library.abi.handle_bytes == 4) {
      const uint32_t* handles = pointer<uint32_t>(position);
      const Word tag = key_of(0);
      for (size_t index = 0; index < count; ++index) keys[index] = handles[index] | tag;
    } else {
      const Word* handles = pointer<Word>(position);
      for (size_t index = 0; index < count; ++index) keys[index] = handles[index];
    }
  }

  /// `unknown_communicator` if it has not been seen yet.
  LAGLINE_INLINE Communicator& communicator(size_t position,
                                            Object object = Object::communicator) const {
    return find_communicator<kLanguage>(object, key_of(handle(position)));
  }

  /// After the call has succeeded: asks MPI about a communicator that was made out of our sight.
  LAGLINE_INLINE Communicator& confirmed(Communicator& found, size_t position) const {
    if (&found != &unknown_communicator) [[likely]] {
      return found;
    }
    return add_communicator(c_handle(library.pmpi.comm_f2c, handle(position)), 0);
  }

  /// After the call has succeeded. With no elements, the datatype may be null.
  LAGLINE_INLINE uint64_t bytes_of(int64_t elements, size_t type_position) const {
    if (elements <= 0) [[unlikely]] {
      return 0;
    }
    return elements * type_bytes<kLanguage>(handle(type_position));
  }

  /// The same for a count that its datatype follows.
  LAGLINE_INLINE uint64_t bytes(size_t count_position) const {
    return bytes_of(count(count_position), count_position + 1);
  }

  /// True also if this binding's MPI_IN_PLACE is not known.
  bool may_be_in_place(size_t position) const {
    const Word buffer = entry_.sections ? *pointer<Word>(position) : frame_[position];
    return entry_.binding.in_place == 0 || buffer == entry_.binding.in_place;
  }

  LAGLINE_INLINE int output(size_t position) const { return *pointer<int>(position); }
  LAGLINE_INLINE const int32_t* status(size_t position) const { return pointer<int32_t>(position); }

  /// Where the call will leave its statuses: in `spare` if the program ignores them.
  LAGLINE_INLINE const int32_t* keep_status(size_t position, void* spare) const {
    Word& status = frame_[position];
    if (status == entry_.binding.status_ignore ||
        (kFortran && status == entry_.binding.statuses_ignore)) {
      status = reinterpret_cast<Word>(spare);
    }
    return reinterpret_cast<const int32_t*>(status);
  }

  /// Makes the call and returns its error code.
  LAGLINE_INLINE int forward(size_t arity, size_t strings = 0) const {
    if constexpr (kFortran) {
      // mpi_f08 lets the program leave `ierror` out.
      int spare = kSuccess;
      if (frame_[arity] == 0) frame_[arity] = reinterpret_cast<Word>(&spare);
      const int* error = pointer<int>(arity);
      call_next(entry_, frame_, arity + 1 + strings);
      return *error;
    } else {
      return static_cast<int>(call_next(entry_, frame_, arity));
    }
  }

  /// Makes a call whose result does not matter to us.
  LAGLINE_INLINE Word forward_blindly() const {
    return call_next(entry_, frame_, entry_.arity + kMostAdded);
  }

  LAGLINE_INLINE Word pass() const { return pass_on(entry_, frame_); }

 protected:
  const EntryPoint& entry_;
  Frame& frame_;
};

}  // namespace lagline::mpi
