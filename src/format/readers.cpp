#include "format/readers.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "format/layout.h"
#include "format/run.h"

namespace lagline::format {
namespace {

namespace fs = std::filesystem;

constexpr char kAccessListAttribute[] = "system.posix_acl_access";

mode_t current_umask() {
  const mode_t mask = umask(0077);
  umask(mask);
  return mask;
}

std::vector<posix_acl_xattr_entry> access_list_of(const fs::path& path) {
  const ssize_t size = getxattr(path.c_str(), kAccessListAttribute, nullptr, 0);
  constexpr ssize_t kHeaderBytes = sizeof(posix_acl_xattr_header);
  if (size <= kHeaderBytes) return {};
  // If it cannot be read after all, its entries stay zero and admit nobody.
  std::vector<char> bytes(size);
  getxattr(path.c_str(), kAccessListAttribute, bytes.data(), bytes.size());
  std::vector<posix_acl_xattr_entry> list((size - kHeaderBytes) / sizeof(posix_acl_xattr_entry));
  std::memcpy(list.data(), bytes.data() + kHeaderBytes, list.size() * sizeof list[0]);
  return list;
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

/// Whether a folder above the path lets only this user through.
bool is_out_of_reach(fs::path path) {
  while (path.has_relative_path()) {
    path = path.parent_path();
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
        (status.st_mode & (S_IXGRP | S_IXOTH)) == 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

Readers::Readers(const std::vector<fs::path>& runs, const fs::path& output) {
  std::error_code ignored;
  const fs::path destination = fs::weakly_canonical(fs::absolute(output, ignored), ignored);
  const bool is_sheltered = is_out_of_reach(destination);
  const auto add_with_folders_above = [&](const fs::path& path, mode_t needed) {
    add_gate(path, needed);
    if (is_sheltered) return;
    for (fs::path above = fs::canonical(path, ignored).parent_path();
         above.has_relative_path() && !lies_within(destination.parent_path(), above);
         above = above.parent_path()) {
      add_gate(above, S_IXOTH);
    }
  };
  for (const fs::path& run : runs) {
    add_with_folders_above(run, fs::is_directory(run, ignored) ? S_IROTH | S_IXOTH : S_IROTH);
    for (const fs::directory_entry& entry : fs::directory_iterator(run, ignored)) {
      const fs::path name = entry.path().filename();
      if (!is_run_file(name) && name != kManifestFile) continue;
      entry.is_symlink(ignored) ? add_with_folders_above(entry, S_IROTH) : add_gate(entry, S_IROTH);
    }
  }
}

/// `needed` is given as the bits for others.
void Readers::add_gate(const fs::path& path, mode_t needed) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  const auto suffices = [&](mode_t bits) { return (bits & needed) == needed; };
  Gate gate{status.st_gid, suffices(status.st_mode >> 3), suffices(status.st_mode)};
  // With an access list, the mode's bits for the group are only a limit on its entries.
  const mode_t limit = status.st_mode >> 3;
  for (const posix_acl_xattr_entry& entry : access_list_of(path)) {
    const int tag = le16toh(entry.e_tag);
    if (tag == ACL_USER_OBJ || tag == ACL_MASK || tag == ACL_OTHER) continue;
    if (suffices(le16toh(entry.e_perm) & limit)) continue;
    gate.admits_group = false;
    // Someone who is kept out by name may be in any group.
    if (tag != ACL_GROUP_OBJ) gate.admits_others = false;
  }
  if (!gate.admits_group || !gate.admits_others) gates_.insert(gate);
}

mode_t Readers::forbidden_bits(int descriptor) const {
  if (are_everyone()) return 0;
  struct stat status {};
  // An access list, as one handed down by the folder, gives the group's bits to more than the
  // group.
  if (fstat(descriptor, &status) != 0 ||
      fgetxattr(descriptor, kAccessListAttribute, nullptr, 0) > 0) {
    return S_IRWXG | S_IRWXO;
  }
  mode_t bits = 0;
  for (const Gate& gate : gates_) {
    // Of another group, anyone may or may not be a member.
    const bool is_same_group = gate.group == status.st_gid;
    if (!is_same_group || !gate.admits_group) bits |= S_IRWXG;
    if (!is_same_group || !gate.admits_others) bits |= S_IRWXO;
  }
  return bits;
}

int Readers::create_file(const fs::path& path) const {
  // Whoever opens a file keeps it whatever its mode becomes, so it starts closed.
  const int file =
      open_file(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, are_everyone() ? 0666 : 0600);
  if (file >= 0 && !are_everyone()) set_mode(file, 0666 & ~current_umask());
  return file;
}

int Readers::set_mode(int descriptor, mode_t mode) const {
  return fchmod(descriptor, mode & ~forbidden_bits(descriptor)) == 0 ? 0 : errno;
}

int Readers::narrow(int descriptor) const {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return errno;
  if ((status.st_mode & forbidden_bits(descriptor)) == 0) return 0;
  return set_mode(descriptor, status.st_mode & ALLPERMS);
}

void Readers::prepare_folder(const fs::path& folder) const {
  const fs::path parent = (folder / "").parent_path().parent_path();
  if (!parent.empty()) fs::create_directories(parent);
  const bool is_new = mkdir(folder.c_str(), are_everyone() ? 0777 : 0700) == 0;
  if (!is_new && errno != EEXIST) throw std::system_error(errno, std::generic_category());
  if (are_everyone()) return;
  const bool is_empty = fs::is_empty(folder);
  const int descriptor = open_file(folder.c_str(), O_RDONLY | O_DIRECTORY);
  struct stat status {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  if (is_new) set_mode(descriptor, (status.st_mode & S_ISGID) | (0777 & ~current_umask()));
  const int error = !is_new && is_empty ? narrow(descriptor) : 0;
  umask(current_umask() | forbidden_bits(descriptor));
  close_file(descriptor);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

}  // namespace lagline::format
