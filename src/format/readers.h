// Who may read a run. It names a user's files, hosts and code, so what is written from it is open
// to nobody else, from its first byte.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <set>
#include <tuple>
#include <vector>

namespace lagline::format {

class Readers {
 public:
  /// Those who may read all of these folders or packs. The folders above a run count too, unless
  /// they stand above `output` as well, or that lies in a private folder itself. A run that does
  /// not exist keeps nobody out.
  Readers(const std::vector<std::filesystem::path>& runs, const std::filesystem::path& output);

  bool are_everyone() const { return gates_.empty(); }

  /// Opens a new file for writing. Returns -1 and sets errno on failure.
  int create_file(const std::filesystem::path& path) const;
  /// Gives an open file or folder as much of `mode` as lets no one else in. Returns 0 or the error.
  int set_mode(int descriptor, mode_t mode) const;
  /// Takes from an open file's or folder's mode what lets others in. Returns 0 or the error.
  int narrow(int descriptor) const;
  /// Makes a folder, or narrows one that is empty. Also narrows this process's umask, for the files
  /// that libraries make in it. Throws std::system_error.
  void prepare_folder(const std::filesystem::path& folder) const;

 private:
  /// A file or folder that keeps somebody out.
  struct Gate {
    gid_t group = 0;
    bool admits_group = false;
    bool admits_others = false;

    bool operator<(const Gate& other) const {
      return std::tie(group, admits_group, admits_others) <
             std::tie(other.group, other.admits_group, other.admits_others);
    }
  };

  void add_gate(const std::filesystem::path& path, mode_t needed);
  /// The bits that the mode of an open file must not have.
  mode_t forbidden_bits(int descriptor) const;

  std::set<Gate> gates_;
};

}  // namespace lagline::format
