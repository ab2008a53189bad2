#include "probes/mpi/callers.h"

#include <cstring>

#include "probes/mpi/library.h"
#include "recorder/lock.h"
#include "recorder/own_code.h"

namespace lagline::mpi {
namespace {

constexpr size_t kMaxProviders = 16;
constexpr int kVerdictBits = 9;

recorder::Lock provider_lock;
AddressRange providers[kMaxProviders];
std::atomic<size_t> provider_count;
/// Return addresses, shifted left by one, with the answer in the low bit.
std::atomic<uintptr_t> verdicts[1 << kVerdictBits];

bool is_provider(uintptr_t address) {
  for (const AddressRange& range : std::span(providers, provider_count.load())) {
    if (range.contains(address)) return true;
  }
  return false;
}

/// Whether the instruction before this address calls a function by its name. If it calls through a
/// pointer, it called the program's callback, and that ended by jumping to MPI.
bool follows_named_call(uintptr_t return_address, [[maybe_unused]] const Module& module) {
  const auto* code = reinterpret_cast<const uint8_t*>(return_address);
  int32_t last_word = 0;
  std::memcpy(&last_word, code - 4, sizeof last_word);
#if defined(__x86_64__)
  const bool relative = code[-5] == 0xe8 || (code[-6] == 0xff && code[-5] == 0x15);
  return relative && module.range.contains(return_address + last_word);
#else
  constexpr uint32_t kBranchAndLink = 0x25;
  return static_cast<uint32_t>(last_word) >> 26 == kBranchAndLink;
#endif
}

bool judge_caller(uintptr_t return_address) {
  // What we forwarded to went on with a jump.
  if (recorder::is_own_code(reinterpret_cast<const void*>(return_address))) return true;
  const Module module = module_at(return_address);
  const bool in_mpi = is_provider(return_address) ||
                      module.range.contains(reinterpret_cast<uintptr_t>(library.identity)) ||
                      module.file_name().starts_with("mca_") ||
                      module.file_name().starts_with("libmca_");
  return in_mpi && follows_named_call(return_address, module);
}

}  // namespace

void add_provider(AddressRange range) {
  if (recorder::Guard guard{provider_lock}) {
    const size_t count = provider_count.load();
    if (count == kMaxProviders || is_provider(range.begin)) return;
    providers[count] = range;
    provider_count.store(count + 1);
  }
}

bool is_mpi_own_call(uintptr_t return_address) {
  auto& slot = verdicts[slot_of<kVerdictBits>(return_address)];
  uintptr_t verdict = slot.load(std::memory_order_relaxed);
  if (verdict >> 1 != return_address) {
    verdict = return_address << 1 | static_cast<uintptr_t>(judge_caller(return_address));
    slot.store(verdict, std::memory_order_relaxed);
  }
  return (verdict & 1) != 0;
}

}  // namespace lagline::mpi
