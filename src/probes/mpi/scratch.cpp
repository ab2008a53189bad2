#include "probes/mpi/scratch.h"

#include <atomic>
#include <bit>

#include "recorder/recorder.h"

namespace lagline::mpi {
namespace {

/// The head of a mapping, whose rest is lent out.
struct ScratchBlock {
  size_t bytes;
};

/// Blocks are kept for the next call, which then needs no system call.
std::atomic<ScratchBlock*> spare_blocks[8];

}  // namespace

void Scratch::borrow(size_t bytes) {
  bytes += sizeof(ScratchBlock);
  ScratchBlock* block = nullptr;
  for (auto& spare : spare_blocks) {
    if (block == nullptr && spare.load(std::memory_order_relaxed) != nullptr) {
      block = spare.exchange(nullptr);
    }
  }
  if (block == nullptr || block->bytes < bytes) {
    if (block != nullptr) recorder::release(block, block->bytes);
    block = static_cast<ScratchBlock*>(recorder::reserve(std::bit_ceil(bytes)));
    if (block != nullptr) block->bytes = std::bit_ceil(bytes);
  }
  data_ = block != nullptr ? block + 1 : nullptr;
}

void Scratch::give_back() {
  if (data_ == nullptr) return;
  ScratchBlock* block = static_cast<ScratchBlock*>(data_) - 1;
  for (auto& spare : spare_blocks) {
    ScratchBlock* none = nullptr;
    if (spare.compare_exchange_strong(none, block)) return;
  }
  recorder::release(block, block->bytes);
}

}  // namespace lagline::mpi
