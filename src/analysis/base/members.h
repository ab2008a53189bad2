// Visits the members of a plain struct, which need not list them.
#pragma once

#include <cstddef>

namespace lagline::analysis {

/// Stands for the initialiser of any member.
struct AnyMember {
  template <class T>
  operator T() const&&;  // NOLINT(google-explicit-constructor)
};

/// A struct has as many members as it takes initialisers.
template <class T, class... Members>
constexpr size_t member_count() {
  if constexpr (requires { T{Members{}..., AnyMember{}}; }) {
    return member_count<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

// clang-format off
#define LAGLINE_BIND(count, ...) \
  if constexpr (kCount == (count)) { auto& [__VA_ARGS__] = value; visit(__VA_ARGS__); }
#define LAGLINE_BIND_NEXT_8(count, ...)                       \
  LAGLINE_BIND((count) + 1, __VA_ARGS__ s)                    \
  LAGLINE_BIND((count) + 2, __VA_ARGS__ s, t)                 \
  LAGLINE_BIND((count) + 3, __VA_ARGS__ s, t, u)              \
  LAGLINE_BIND((count) + 4, __VA_ARGS__ s, t, u, v)           \
  LAGLINE_BIND((count) + 5, __VA_ARGS__ s, t, u, v, w)        \
  LAGLINE_BIND((count) + 6, __VA_ARGS__ s, t, u, v, w, x)     \
  LAGLINE_BIND((count) + 7, __VA_ARGS__ s, t, u, v, w, x, y)  \
  LAGLINE_BIND((count) + 8, __VA_ARGS__ s, t, u, v, w, x, y, z)
#define LAGLINE_8(n) n##1, n##2, n##3, n##4, n##5, n##6, n##7, n##8,

/// Calls `visit` with all members. A struct with a base or a C array does not compile.
template <class T>
void visit_members(T& value, auto&& visit) {
  constexpr size_t kCount = member_count<T>();
  static_assert(kCount >= 1 && kCount <= 48, "group some of the members in a struct of their own");
  LAGLINE_BIND_NEXT_8(0, )
  LAGLINE_BIND_NEXT_8(8, LAGLINE_8(a))
  LAGLINE_BIND_NEXT_8(16, LAGLINE_8(a) LAGLINE_8(b))
  LAGLINE_BIND_NEXT_8(24, LAGLINE_8(a) LAGLINE_8(b) LAGLINE_8(c))
  LAGLINE_BIND_NEXT_8(32, LAGLINE_8(a) LAGLINE_8(b) LAGLINE_8(c) LAGLINE_8(d))
  LAGLINE_BIND_NEXT_8(40, LAGLINE_8(a) LAGLINE_8(b) LAGLINE_8(c) LAGLINE_8(d) LAGLINE_8(e))
}
// clang-format on

#undef LAGLINE_8
#undef LAGLINE_BIND_NEXT_8
#undef LAGLINE_BIND

}  // namespace lagline::analysis
