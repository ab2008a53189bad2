#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "fatbin/names.h"
#include "fatbin/program.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace lagline::fatbin {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr const char* kGather = "_ZN6solver6gatherEPfPKi";
constexpr const char* kTranspose = "_ZN6solver9transposeILi16EEEvPf";
constexpr const char* kCountNodes = "_Z11count_nodesPi";

std::string fixture(const std::string& name) {
  return LAGLINE_TESTS_DIR "/fatbin/fixtures/" + name;
}

std::string fixture_bytes(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(fixture(name), std::ios::binary).rdbuf();
  return bytes.str();
}

/// Of images named "sm_90a" for a cubin and "compute_90a" for PTX, the one that a GPU gets.
std::string chosen(const std::vector<std::string>& names, unsigned sm, bool force_jit = false) {
  Container container;
  for (const std::string& name : names) {
    container.images.push_back(
        {name[0] == 's' ? Kind::kElf : Kind::kPtx, parse_arch(name).value()});
  }
  const Image* best = best_image(container, sm, force_jit);
  return best == nullptr ? "" : names[best - container.images.data()];
}

TEST(BestImage, CubinsRunWithinTheirMajorVersion) {
  EXPECT_EQ(chosen({"sm_80", "sm_86", "sm_89", "sm_90"}, 86), "sm_86");
  EXPECT_EQ(chosen({"sm_86", "sm_80"}, 89), "sm_86");
  EXPECT_EQ(chosen({"sm_86"}, 80), "");
  EXPECT_EQ(chosen({"sm_89"}, 90), "");
  EXPECT_EQ(chosen({"sm_80", "compute_75"}, 87), "compute_75");
}

TEST(BestImage, PtxRunsOnAnyLaterGpuButComesSecond) {
  EXPECT_EQ(chosen({"compute_75", "compute_90", "compute_80", "sm_80"}, 120), "compute_90");
  EXPECT_EQ(chosen({"compute_86", "sm_80"}, 86), "sm_80");
  EXPECT_EQ(chosen({"compute_80", "sm_86"}, 86, true), "compute_80");
  EXPECT_EQ(chosen({"compute_90"}, 89), "");
}

TEST(BestImage, SpecificAndFamilyTargetsAreNarrowerAndPreferred) {
  EXPECT_EQ(chosen({"sm_100", "sm_100a", "sm_100f"}, 100), "sm_100a");
  EXPECT_EQ(chosen({"sm_100", "sm_100a", "sm_100f"}, 103), "sm_100f");
  EXPECT_EQ(chosen({"compute_90a", "sm_90a"}, 100), "");
  EXPECT_EQ(chosen({"compute_100f"}, 103), "compute_100f");
  EXPECT_EQ(chosen({"compute_100f", "sm_100f"}, 120), "");
  EXPECT_EQ(chosen({"compute_103f"}, 100), "");
}

TEST(Arch, ReadsTheUsualSpellings) {
  for (const char* text : {"sm_90a", "compute_90a", "90a", "9.0a"}) {
    EXPECT_EQ(to_string(parse_arch(text).value()), "sm_90a");
  }
  for (const char* text : {"", "a", "sm_", "9", "sm_90b", "-90", "9.00", "99999999999999"}) {
    EXPECT_FALSE(parse_arch(text)) << text;
  }
}

TEST(Names, OnlyMangledNamesAreDemangled) {
  EXPECT_EQ(demangle(kCountNodes), "count_nodes(int*)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Zbroken"), "_Zbroken");
  EXPECT_EQ(demangle("__nv_static_5__a_cu__Z1fv"), "f()");
  EXPECT_EQ(demangle("__nv_static_18446744073709551615_"), "__nv_static_18446744073709551615_");
}

#ifdef LAGLINE_HAS_LIBIBERTY
TEST(Names, LongNamesAreDemangledButExplosiveOnesAreNot) {
  const std::string long_name(3000, 'k');
  EXPECT_EQ(demangle("_Z3000" + long_name + "v"), long_name + "()");
  // Each parameter is a pair of the one before.
  std::string doubling = "_Z1f1pIiiE";
  for (const char previous : std::string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    doubling += {'S', '_', 'I', 'S', previous, '_', 'S', previous, '_', 'E'};
  }
  EXPECT_EQ(demangle(doubling.substr(0, 20)), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
  EXPECT_EQ(demangle(doubling), doubling);
}
#endif

TEST(Names, PrintableKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("größe 核 😀"), "größe 核 😀");
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  // A C1 control, an overlong slash, a surrogate and a character cut short.
  EXPECT_EQ(printable("\xc2\x9b|\xc0\xaf|\xed\xa0\x80|\xe6\xa0"),
            R"(\xc2\x9b|\xc0\xaf|\xed\xa0\x80|\xe6\xa0)");
}

TEST(Binary, UnpacksAnImageOnceAndOnlyWhenAsked) {
  const Binary binary = Binary::open(fixture("zstd.fatbin"));
  const Image* image = best_image(binary.containers().at(0), 86);
  EXPECT_THAT(binary.symbols(*image), UnorderedElementsAre("scale", kGather, kTranspose));
  EXPECT_EQ(binary.unpack_count(), 0);
  EXPECT_TRUE(binary.code(*image) == fixture_bytes("kernels.sm_80.cubin"));
  EXPECT_EQ(binary.code(*image).data(), binary.code(*image).data());
  EXPECT_EQ(binary.kernels(*image).size(), 3);
  EXPECT_EQ(binary.unpack_count(), 1);
}

TEST(Binary, TakesALinkedRegistrationWithItsPrelinkedCode) {
  const std::string linked = fixture_bytes("main.fatbin");
  const std::string object = fixture_bytes("lz4.fatbin");
  const void* prelinked[] = {object.data(), nullptr};
  const struct {
    int magic, version;
    const void *data, *fatbins;
  } wrapper{0x466243b1, 2, linked.data(), prelinked};

  const Binary binary = Binary::from_registration(&wrapper);
  ASSERT_EQ(binary.containers().size(), 2);
  EXPECT_EQ(binary.containers()[0].origin, Origin::kRegistered);
  EXPECT_EQ(binary.containers()[1].origin, Origin::kPrelinked);
  EXPECT_EQ(Binary::from_registration(object.data()).containers().at(0).images.size(), 2);
  EXPECT_THROW(Binary::from_registration("something else"), Error);
  EXPECT_THROW(Binary::from_registration(nullptr), Error);
}

TEST(Program, UnpacksOnlyTheImageThatHoldsTheKernel) {
  Program program(
      {fixture("main.fatbin"), fixture("lz4.fatbin"), fixture("zstd.fatbin"), "absent"});
  const KernelLocation found = program.find_kernel(kGather, 86).value();
  EXPECT_EQ(found.binary->path(), fixture("lz4.fatbin"));
  EXPECT_FALSE(found.needs_jit());
  EXPECT_EQ(found.kernel.resources.value().stack_bytes, 384);
  EXPECT_EQ(program.find_kernel(kTranspose, 86).value().kernel.resources.value().barriers, 1);
  EXPECT_EQ(program.unpack_count(), 1);
  EXPECT_TRUE(program.problems().empty());

  EXPECT_EQ(program.find_kernel(kCountNodes, 86).value().binary->path(), fixture("main.fatbin"));
  EXPECT_FALSE(program.find_kernel("made_at_run_time", 86));
  EXPECT_EQ(program.unpack_count(), 2);
  EXPECT_THAT(program.problems(),
              ElementsAre(testing::Property(&Error::what, HasSubstr("absent"))));
}

TEST(Program, SaysWhenOnlyPtxFits) {
  Program program({fixture("zstd.fatbin")});
  EXPECT_EQ(program.find_kernel(kTranspose, 90).value().kernel.resources.value().shared_bytes,
            2048);
  const KernelLocation found = program.find_kernel(kTranspose, 120).value();
  EXPECT_TRUE(found.needs_jit());
  EXPECT_FALSE(found.kernel.resources);
  EXPECT_FALSE(program.find_kernel(kTranspose, 70));
  Program forced({fixture("zstd.fatbin")}, {.force_jit = true});
  EXPECT_TRUE(forced.find_kernel(kTranspose, 90).value().needs_jit());
}

TEST(Program, FindsASourceByTheEndOfItsPath) {
  Program program({fixture("main.fatbin"), fixture("zstd.fatbin")});
  EXPECT_EQ(to_string(program.find_source("kernels.cu", 103).value().image->arch), "sm_100f");
  EXPECT_EQ(program.find_source("src/main.cu", 80).value().binary->path(), fixture("main.fatbin"));
  EXPECT_FALSE(program.find_source("nels.cu", 80));
  EXPECT_EQ(program.unpack_count(), 0);
}

TEST(Dependencies, TheLoadersCacheComesBeforeTheSystemFolders) {
  const std::vector<std::string> usual = find_dependencies("/proc/self/exe", {}).libraries;
  const auto libc = std::find_if(usual.begin(), usual.end(), [](const std::string& path) {
    return path.ends_with("/libc.so.6");
  });
  ASSERT_NE(libc, usual.end());
  const std::string alias = testing::TempDir() + "libc-" + std::to_string(getpid());
  const std::string cache = alias + ".cache";
  std::filesystem::create_symlink(*libc, alias);
  // After the magic: one entry, the rest of the header, then the entry's flags and two strings.
  const uint32_t words[] = {1, 0, 0, 0, 0, 0, 0, 0x303, 72, 82, 0, 0, 0};
  std::ofstream(cache) << "glibc-ld.so.cache1.1"
                       << std::string_view(reinterpret_cast<const char*>(words), sizeof words)
                       << "libc.so.6" << '\0' << alias << '\0';

  EXPECT_THAT(find_dependencies("/proc/self/exe", {"", cache}).libraries, testing::Contains(alias));
  std::filesystem::remove(alias);
  std::filesystem::remove(cache);
}

TEST(Damage, EveryTruncationOfAContainerIsReported) {
  const std::string whole = fixture_bytes("main.fatbin");
  for (size_t size = 4; size < whole.size(); size += 7) {
    EXPECT_EQ(Binary::from_memory({whole.data(), size}, "cut").problems().size(), 1) << size;
  }
}

TEST(Damage, RandomChangesRaiseOnlyErrors) {
  std::mt19937 random(1);
  for (const char* name : {"zstd.fatbin", "lz4.fatbin", "kernels.sm_80.cubin"}) {
    const std::string whole = fixture_bytes(name);
    for (int round = 0; round < 1000; ++round) {
      std::vector<uint8_t> bytes(whole.begin(), whole.end());
      // Half of the changes go to the first headers.
      for (int change = 0; change < 4; ++change) {
        bytes[random() % (change % 2 == 0 ? 128 : bytes.size())] = random();
      }
      ASSERT_NO_THROW(LLVMFuzzerTestOneInput(bytes.data(), bytes.size())) << name << round;
    }
  }
}

}  // namespace
}  // namespace lagline::fatbin
