// Labels, and the ids of names.
#include <cstring>

#include "format/hash.h"
#include "recorder/keep_errno.h"
#include "recorder/recording.h"

namespace lagline::recorder {
namespace {

/// Outlives a fork, since probes keep the addresses of names. Starts as zeroes.
struct Labels {
  static constexpr size_t kTextBytes = 2 << 20;

  /// What kernels have taken, and what all other labels have.
  struct Share {
    std::atomic<uint32_t> count;
    std::atomic<size_t> text_bytes;
  } shares[2];
  IdIndex<13> index;
  Name names[kMaxLabels + 1];
  char text[kTextBytes];

  uint32_t count() const { return shares[0].count + shares[1].count; }
  size_t text_bytes() const { return shares[0].text_bytes + shares[1].text_bytes; }
  Share& share_of(Role role) { return shares[role == Role::kernel ? 1 : 0]; }

  /// Each side leaves a quarter to the other: a region named after each iteration must not cost
  /// later kernels their names, nor the reverse.
  bool has_room_for(const Name& name) {
    const Share& share = share_of(name.role);
    return count() < kMaxLabels && text_bytes() + name.text.size() <= kTextBytes &&
           share.count < kMaxLabels / 4 * 3 &&
           share.text_bytes + name.text.size() <= kTextBytes / 4 * 3;
  }
};
constinit Lock labels_lock;
constinit std::atomic<Labels*> the_labels = nullptr;

constexpr size_t kDomains = std::size(format::kDomainNames);
constexpr size_t kRoles = static_cast<size_t>(Role::kernel) + 1;

struct OtherNames {
  Name names[kDomains][kRoles] = {};

  constexpr OtherNames() {
    for (size_t domain = 0; domain < kDomains; ++domain) {
      for (size_t role = 0; role < kRoles; ++role) {
        names[domain][role] = {static_cast<Domain>(domain), static_cast<Role>(role), "(other)"};
      }
    }
  }
};
constexpr OtherNames kOtherNames;

/// Labels are short and looked up on every kernel, so this saves the call of memcmp.
[[gnu::always_inline]] inline bool same_text(std::string_view a, std::string_view b) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (a.size() != b.size()) return false;
  const auto same_at = [&](size_t offset, auto word) {
    return std::memcmp(a.data() + offset, b.data() + offset, sizeof word) == 0;
  };
  if (a.size() < sizeof(uint32_t)) return a == b;
  if (a.size() < kWord) {
    return same_at(0, uint32_t{}) && same_at(a.size() - sizeof(uint32_t), uint32_t{});
  }
  for (size_t offset = 0; offset + kWord < a.size(); offset += kWord) {
    if (!same_at(offset, uint64_t{})) return false;
  }
  return same_at(a.size() - kWord, uint64_t{});
}

[[gnu::always_inline]] inline const Name* find_label(const Name& like, uint64_t hash) {
  const Labels* labels = the_labels.load(std::memory_order_acquire);
  if (labels == nullptr) return nullptr;
  const uint32_t found = labels->index.find(hash, [&](uint32_t id) {
    const Name& name = labels->names[id];
    return name.domain == like.domain && name.role == like.role && same_text(name.text, like.text);
  });
  return found != 0 ? &labels->names[found] : nullptr;
}

/// Null if there is no room.
const Name* add_label(const Name& like, uint64_t hash) {
  Labels* labels = the_labels;
  if (labels != nullptr && !labels->has_room_for(like)) return nullptr;
  const Guard guard{labels_lock};
  if (!guard) return nullptr;
  if (const Name* known = find_label(like, hash)) return known;
  if (the_labels == nullptr) the_labels = static_cast<Labels*>(reserve(sizeof(Labels)));
  labels = the_labels;
  if (labels == nullptr || !labels->has_room_for(like)) return nullptr;

  char* text = labels->text + labels->text_bytes();
  if (!like.text.empty()) std::memcpy(text, like.text.data(), like.text.size());
  const uint32_t id = labels->count() + 1;
  labels->names[id] = {like.domain, like.role, {text, like.text.size()}};
  ++labels->share_of(like.role).count;
  labels->share_of(like.role).text_bytes += like.text.size();
  labels->index.insert(hash, id);
  return &labels->names[id];
}

[[gnu::noinline]] const Name& new_label(Name like, uint64_t hash) {
  const KeepErrno keep;
  if (const Name* added = add_label(like, hash)) return *added;
  static constinit std::atomic<bool> noted = false;
  if (!noted.exchange(true)) {
    note("the program has more distinct labels than are kept apart; the rest count as (other)");
  }
  return other_name(like.domain, like.role);
}

}  // namespace

const Name& other_name(Domain domain, Role role) {
  return kOtherNames.names[static_cast<size_t>(domain)][static_cast<size_t>(role)];
}

const Name& intern(Domain domain, Role role, std::string_view text) {
  if (text.size() > format::kMaxTextBytes) text = {text.data(), format::kMaxTextBytes};
  const uint64_t hash =
      format::hash_text(text, static_cast<uint64_t>(domain) << 8 | static_cast<uint64_t>(role));
  const Name* known = find_label({domain, role, text}, hash);
  return known != nullptr ? *known : new_label({domain, role, text}, hash);
}

void forget_label_lock_after_fork() { labels_lock.reset(); }

uint32_t name_id(const Name& name) {
  Recording* recording = started_recording();
  if (recording == nullptr) return 0;
  Tables& tables = recording->tables;
  const uint64_t hash = format::mix(0, reinterpret_cast<uintptr_t>(&name));
  const auto matches = [&](uint32_t id) { return tables.names[id] == &name; };
  uint32_t id = tables.name_index.find(hash, matches);
  if (id != 0) return id;

  if (!is_everyday(name.domain)) keep_recording(*recording);
  if (const Guard guard{tables.lock}) {
    id = tables.name_index.find(hash, matches);
    if (id == 0 && tables.name_count < kMaxNames) {
      id = ++tables.name_count;
      tables.names[id] = &name;
      emit(Stream::catalog, format::Name{id, name.domain, name.role, name.text});
      tables.name_index.insert(hash, id);
    }
  }
  return id;
}

}  // namespace lagline::recorder
