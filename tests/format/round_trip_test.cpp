// Seeded properties of the format: what is written is read, and damage is never taken for data.
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "format/catalog.h"
#include "format/file_writer.h"
#include "format/live.h"

namespace lagline::format {
namespace {

/// Fills a record's fields with values of every magnitude, zero included.
class Randomiser {
 public:
  explicit Randomiser(uint64_t seed) : random_(seed) {}

  uint64_t bits(int most) {
    const int width = static_cast<int>(random_() % (most + 8)) - 7;
    return width <= 0 ? 0 : random_() >> (64 - width);
  }

  template <class T>
  void fill(T& value) {
    if constexpr (std::is_class_v<T>) {
      value.fields([this](auto&&... field) { (this->fill(field), ...); });
    } else {
      value = static_cast<T>(bits(64));
    }
  }
  void fill(Instant time) { time.value = bits(50); }
  void fill(Duration time) { time.value = bits(50); }
  void fill(double& value) { value = bits(60) / 7.0; }
  void fill(std::string_view& text) {
    std::string& owned = texts_.emplace_back(bits(9), '\0');
    for (char& letter : owned) letter = static_cast<char>(bits(8));
    text = owned;
  }
  template <class T, size_t kCapacity>
  void fill(List<T, kCapacity>& list) {
    list.count = random_() % (kCapacity + 1);
    for (uint32_t i = 0; i < list.count; ++i) fill(list.items[i]);
  }

 private:
  std::mt19937_64 random_;
  std::deque<std::string> texts_;
};

/// A record's values as text, made without the encoder.
class Printer {
 public:
  template <class T>
  void print(T& value) {
    if constexpr (std::is_class_v<T>) {
      value.fields([this](auto&&... field) { (this->print(field), ...); });
    } else {
      text += std::to_string(static_cast<uint64_t>(value)) + ",";
    }
  }
  void print(Instant time) { print(time.value); }
  void print(Duration time) { print(time.value); }
  void print(double& value) { text += std::to_string(std::bit_cast<uint64_t>(value)) + ","; }
  void print(std::string_view& value) { text.append(value).append(","); }
  template <class T, size_t kCapacity>
  void print(List<T, kCapacity>& list) {
    print(list.count);
    for (uint32_t i = 0; i < list.count; ++i) print(list.items[i]);
  }

  std::string text;
};

template <class Record>
std::string text_of(Record record) {
  Printer printer;
  printer.print(record);
  return printer.text;
}

template <class... Records>
struct Kinds {
  static void write(FileWriter& writer, Randomiser& random, std::vector<std::string>& written) {
    const auto one = [&](auto record) {
      random.fill(record);
      writer.add(Stream::timeline, record);
      written.push_back(text_of(record));
    };
    (one(Records{}), ...);
  }

  static std::vector<std::string> read(const ProcessFile& file) {
    std::vector<std::string> found;
    file.read(Stream::timeline, [&](const RawRecord& raw) {
      ((raw.type() == Records::kType ? found.push_back(text_of(*raw.as<Records>())) : void()), ...);
    });
    return found;
  }
};
using AllKinds = Kinds<Process, World, Name, Module, Site, Region, GroupRange, Cell, Thread, Total,
                       ThreadState, Source, Note, Counter, End, Exit, Symbol, Slice, SliceRow,
                       PeerWait, Witness, Memory, Transfer>;

std::vector<uint8_t> write_records(uint64_t seed, int blocks, std::vector<std::string>& written) {
  Randomiser random(seed);
  FileWriter writer;
  for (int block = 1; block <= blocks; ++block) {
    AllKinds::write(writer, random, written);
    writer.flush(block * int64_t{1'000'000'000});
  }
  return writer.take_blocks();
}

bool is_subsequence(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  auto next = whole.begin();
  for (const std::string& record : part) {
    next = std::find(next, whole.end(), record);
    if (next++ == whole.end()) return false;
  }
  return true;
}

TEST(Records, AreReadAsWritten) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    std::vector<std::string> written;
    const ProcessFile file(write_records(seed, 4, written));
    ASSERT_EQ(AllKinds::read(file), written) << "seed " << seed;
    ASSERT_EQ(file.damaged_blocks(), 0U);
  }
}

TEST(Records, AnyPrefixOfAFileGivesAPrefixOfTheRecords) {
  std::vector<std::string> written;
  const std::vector<uint8_t> bytes = write_records(1, 3, written);
  size_t clean_cuts = 0;
  for (size_t size = 0; size <= bytes.size(); ++size) {
    const ProcessFile file(std::vector<uint8_t>(bytes.begin(), bytes.begin() + size));
    const std::vector<std::string> found = AllKinds::read(file);
    ASSERT_TRUE(std::equal(found.begin(), found.end(), written.begin())) << size;
    clean_cuts += file.damaged_blocks() == 0 ? 1 : 0;
  }
  EXPECT_EQ(clean_cuts, 4U);
}

TEST(Records, AFlippedBitCostsOneBlockAndIsCounted) {
  std::vector<std::string> written;
  const std::vector<uint8_t> bytes = write_records(2, 3, written);
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::vector<uint8_t> damaged = bytes;
    damaged[at] ^= 1 << at % 8;
    const ProcessFile file(damaged);
    const std::vector<std::string> found = AllKinds::read(file);
    if (found == written) continue;
    ASSERT_EQ(file.damaged_blocks(), 1U) << at;
    ASSERT_EQ(found.size(), written.size() * 2 / 3) << at;
    ASSERT_TRUE(is_subsequence(found, written)) << at;
  }
}

TEST(Records, BlocksAfterATornOneAreReadAndRepeatsAreNot) {
  std::vector<std::string> written;
  const std::vector<uint8_t> bytes = write_records(3, 2, written);
  std::vector<uint8_t> mended(bytes.begin(), bytes.end() - 20);
  mended.insert(mended.end(), bytes.begin(), bytes.end());
  EXPECT_EQ(AllKinds::read(ProcessFile(mended)), written);
}

TEST(Records, ABlockOfANewerFormatIsRefused) {
  BlockHeader header{.version = kVersion + 1};
  header.checksum = header_checksum(header);
  std::vector<uint8_t> bytes(sizeof header);
  std::memcpy(bytes.data(), &header, sizeof header);
  EXPECT_THROW(ProcessFile{bytes}, std::runtime_error);
}

std::string text_of_event(const Event& event) {
  std::string text = testing::PrintToString(
      std::tuple(event.cell, event.begin, event.end, event.bytes, event.count));
  for (const Envelope& envelope : event.transfers) text += text_of(envelope);
  return text;
}

TEST(Trace, IsReadAsWritten) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Randomiser random(seed);
    FileWriter writer;
    std::vector<std::string> written;
    std::vector<Time> begins;
    Time now = 1'000'000'000;
    for (int i = 0; i < 12000; ++i) {
      const Time begin = now += random.bits(30);
      begins.push_back(begin);
      std::vector<Envelope> transfers(random.bits(2));
      for (Envelope& envelope : transfers) {
        if (random.bits(2) == 0) random.fill(envelope);
        if (random.bits(8) != 0) envelope.posted = begins[i - std::min<int>(i, random.bits(7))];
      }
      const Event event{static_cast<uint32_t>(1 + random.bits(14)),
                        begin,
                        now += random.bits(30),
                        random.bits(64),
                        static_cast<uint32_t>(random.bits(12)),
                        transfers};
      writer.add_event(5, event);
      written.push_back(text_of_event(event));
    }
    const ProcessFile file(writer.take_blocks());
    ASSERT_EQ(file.traced_threads(), std::vector<uint32_t>{5});
    std::vector<std::string> found;
    file.read_trace(5, [&](const Event& event) { found.push_back(text_of_event(event)); });
    ASSERT_TRUE(found == written) << "seed " << seed;
  }
}

TEST(Timebase, FollowsAClockThatChangesItsRate) {
  const Timebase timebase({{1'000'000, 500'000}, {3'000'000, 1'500'000}, {4'000'000, 2'500'000}});
  EXPECT_EQ(timebase.instant_ns(2'000'000), 1'000'000);
  EXPECT_EQ(timebase.instant_ns(3'500'000), 2'000'000);
  EXPECT_EQ(timebase.instant_ns(7'000'000), 4'500'000);
  EXPECT_EQ(timebase.duration_ns(3000), 2000);
}

TEST(CellKey, HoldsTheLargestOfEveryField) {
  const Cell cell{7,
                  CellKind::counted,
                  kMaxThreads - 1,
                  kMaxSites - 1,
                  kMaxSites - 2,
                  kMaxRegions - 1,
                  size_bucket(uint64_t{1} << 62),
                  kOtherPeers,
                  UINT32_MAX};
  EXPECT_EQ(text_of(CellKey::of(cell).unpack(7)), text_of(cell));
}

}  // namespace
}  // namespace lagline::format
