#include "observer/x86_instruction.h"

#include <gtest/gtest.h>

#include <vector>

namespace lagline::observer {
namespace {

bool is_atomic(const std::vector<uint8_t>& code) { return ends_with_atomic_update(code); }

TEST(X86Instruction, LockedUpdatesAndExchangesAreAtomic) {
  EXPECT_TRUE(is_atomic({0xF0, 0x48, 0x0F, 0xB1, 0x17}));              // lock cmpxchg %rdx,(%rdi)
  EXPECT_TRUE(is_atomic({0xF0, 0x48, 0x83, 0x05, 1, 2, 3, 4, 0x01}));  // lock addq $1,x(%rip)
  EXPECT_TRUE(is_atomic({0x66, 0xF0, 0x81, 0x04, 0x24, 0x00, 0x01}));  // lock addw $256,(%rsp)
  EXPECT_TRUE(is_atomic({0x87, 0x07}));                                // xchg %eax,(%rdi)
  EXPECT_FALSE(is_atomic({0x87, 0xC7}));                               // xchg %eax,%edi
  // vaddpd %zmm1,%zmm2,%zmm3; movabs; lock incl (%rdi)
  EXPECT_TRUE(is_atomic(
      {0x62, 0xF1, 0xED, 0x48, 0x58, 0xD9, 0x48, 0xB8, 1, 2, 3, 4, 5, 6, 7, 8, 0xF0, 0xFF, 0x07}));
}

TEST(X86Instruction, AnOperandThatEqualsTheLockPrefixIsNone) {
  // mov -0x10(%rbp),%rax; add %rax,-0x18(%rbp)
  EXPECT_FALSE(is_atomic({0x48, 0x8B, 0x45, 0xF0, 0x48, 0x01, 0x45, 0xE8}));
  // mov %esi,%eax; add %eax,(%rdi)
  EXPECT_FALSE(is_atomic({0x89, 0xF0, 0x01, 0x07}));
}

TEST(X86Instruction, OnlyAWholeLastInstructionCounts) {
  EXPECT_FALSE(is_atomic({0xF0, 0xFF, 0x07, 0x90}));
  EXPECT_FALSE(is_atomic({0xF0, 0xFF, 0x47}));
  EXPECT_FALSE(is_atomic({}));
}

}  // namespace
}  // namespace lagline::observer
