// Carries values between threads and between copies of this very program, as bytes. Nothing is
// stored in this form. cereal knows the standard containers and Boost.PFR finds a struct's members,
// so a struct needs no list of them and a new one cannot be forgotten.
#pragma once

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <filesystem>
#include <span>
#include <sstream>

namespace lagline::analysis {

using Packed = std::vector<uint8_t>;

/// `parcel(a, b)` packs or unpacks, whichever the parcel was made for. It takes numbers, text,
/// standard containers, structs of those, and classes with a member `void carry(Parcel&)`. An
/// address means nothing on the other side: no pointer, span or string_view may lie within.
class Parcel {
 public:
  explicit Parcel(cereal::BinaryOutputArchive& out) : out_(&out) {}
  explicit Parcel(cereal::BinaryInputArchive& in) : in_(&in) {}

  void operator()(auto&... values) {
    if (out_ != nullptr) (*out_)(values...);
    if (in_ != nullptr) (*in_)(values...);
  }

 private:
  cereal::BinaryOutputArchive* out_ = nullptr;
  cereal::BinaryInputArchive* in_ = nullptr;
};

/// A member for a struct that holds a container of unique_ptr. Such a container claims that it can
/// be copied, and Boost.PFR would try.
struct MoveOnly {
  MoveOnly() = default;
  MoveOnly(MoveOnly&&) = default;
  MoveOnly& operator=(MoveOnly&&) = default;
  void carry(Parcel& /*parcel*/) {}
};

Packed pack(auto&... values) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(values...);
  const std::string_view bytes = stream.view();
  return {bytes.begin(), bytes.end()};
}

/// Into fresh values. Throws std::runtime_error if the bytes end too soon.
void unpack(std::span<const uint8_t> bytes, auto&... values) {
  std::istringstream stream(std::string(bytes.begin(), bytes.end()));
  cereal::BinaryInputArchive{stream}(values...);
}

// clang-format off
template <class T>
concept CarriesItself = requires(T value, Parcel parcel) { value.carry(parcel); };

/// cereal knows arrays and optionals. A view is nobody's, and so does not compile.
template <class T>
concept Wrapper = requires { std::tuple_size<T>::value; } ||
                  requires(T value) { value.has_value(); } ||
                  (!std::is_aggregate_v<T> && requires(T value) { value.data(); });

template <class T>
concept PlainStruct = std::is_class_v<T> && !CarriesItself<T> && !Wrapper<T> &&
    (std::is_aggregate_v<T> || (std::is_trivially_copyable_v<T> && std::default_initializable<T>));
// clang-format on

}  // namespace lagline::analysis

namespace cereal {

template <class Archive, lagline::analysis::CarriesItself T>
void serialize(Archive& archive, T& value) {
  lagline::analysis::Parcel parcel(archive);
  value.carry(parcel);
}

template <class Archive, lagline::analysis::PlainStruct T>
void serialize(Archive& archive, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    archive(binary_data(&value, sizeof value));
  } else {
    boost::pfr::for_each_field(value, [&]<class Member>(Member& member) {
      if constexpr (!std::is_pointer_v<Member>) {
        archive(member);
      } else if (member != nullptr) {
        throw std::logic_error("a pointer cannot travel");
      }
    });
  }
}

/// The object must be there on both sides.
template <class Archive, class T>
void serialize(Archive& archive, std::unique_ptr<T>& owner) {
  archive(*owner);
}

template <class Archive, std::same_as<std::filesystem::path> Path>
void serialize(Archive& archive, Path& path) {
  std::string text = path.native();
  archive(text);
  if constexpr (Archive::is_loading::value) path = text;
}

}  // namespace cereal
