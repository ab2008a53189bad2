// Makes a run's manifest. The injected library composes one too, when it is used without `lagline
// run`.
#pragma once

#include <cstdint>
#include <string_view>

#include "format/system_files.h"

namespace lagline::format {

using ManifestText = Text<1536>;
/// In bytes.
inline constexpr size_t kLongestLabel = 200;

/// `host` is the one by whose clock the start was read.
ManifestText manifest_text(const char* job, const char* program, int64_t start_unix_ns,
                           const char* host);

/// Puts a whole manifest into an existing folder, unless one is there. Many processes on many hosts
/// may try at once; one wins. Returns 0 if the folder then has a manifest, else the error.
int write_manifest(const char* folder, std::string_view text);
/// Of the values, so that a manifest whose line ends were converted still passes.
uint32_t manifest_checksum(std::string_view job, std::string_view program, int64_t start_unix_ns);

/// Random bits for a name that nobody can predict. Never 0.
uint64_t random_token();

}  // namespace lagline::format
