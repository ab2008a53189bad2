// Labels, and the ids of names.
#include <cstring>

#include "format/hash.h"
#include "recorder/recording.h"

namespace lagline::recorder {
namespace {

/// Outlives a fork, since probes keep the addresses of names.
struct Labels {
  Lock lock;
  uint32_t count;
  size_t text_used;
  IdIndex<13> index;
  Name names[kMaxLabels + 1];
  char text[2 << 20];
};
constinit Labels labels = {};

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

bool labels_are_full(size_t text_size) {
  return __atomic_load_n(&labels.count, __ATOMIC_RELAXED) == kMaxLabels ||
         __atomic_load_n(&labels.text_used, __ATOMIC_RELAXED) + text_size > sizeof labels.text;
}

const Name& add_label(const Name& name, uint64_t hash) {
  char* text = labels.text + labels.text_used;
  if (!name.text.empty()) std::memcpy(text, name.text.data(), name.text.size());
  const uint32_t id = labels.count + 1;
  labels.names[id] = {name.domain, name.role, {text, name.text.size()}};
  __atomic_store_n(&labels.count, id, __ATOMIC_RELAXED);
  __atomic_store_n(&labels.text_used, labels.text_used + name.text.size(), __ATOMIC_RELAXED);
  labels.index.insert(hash, id);
  return labels.names[id];
}

}  // namespace

const Name& other_name(Domain domain, Role role) {
  return kOtherNames.names[static_cast<size_t>(domain)][static_cast<size_t>(role)];
}

const Name& intern(Domain domain, Role role, std::string_view text) {
  if (text.size() > format::kMaxTextBytes) text = {text.data(), format::kMaxTextBytes};
  const uint64_t hash =
      format::hash_text(text, static_cast<uint64_t>(domain) << 8 | static_cast<uint64_t>(role));
  const auto matches = [&](uint32_t id) {
    const Name& name = labels.names[id];
    return name.domain == domain && name.role == role && name.text == text;
  };
  if (const uint32_t id = labels.index.find(hash, matches)) return labels.names[id];

  if (!labels_are_full(text.size())) {
    if (const Guard guard{labels.lock}) {
      if (const uint32_t id = labels.index.find(hash, matches)) return labels.names[id];
      if (!labels_are_full(text.size())) return add_label({domain, role, text}, hash);
    }
  }
  static constinit std::atomic<bool> noted = false;
  if (!noted.exchange(true)) {
    note("the program has more distinct labels than are kept apart; the rest count as (other)");
  }
  return other_name(domain, role);
}

void forget_label_lock_after_fork() { labels.lock.reset(); }

uint32_t name_id(const Name& name) {
  Recording* recording = started_recording();
  if (recording == nullptr) return 0;
  Tables& tables = recording->tables;
  const uint64_t hash = format::mix(0, reinterpret_cast<uintptr_t>(&name));
  const auto matches = [&](uint32_t id) { return tables.names[id] == &name; };
  uint32_t id = tables.name_index.find(hash, matches);
  if (id != 0) return id;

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
