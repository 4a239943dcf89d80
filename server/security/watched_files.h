// Files whose contents take effect again whenever they change.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace gemmd {

// Used by one thread at a time.
class WatchedFiles {
 public:
  // Takes each file's contents, and changes nothing if it returns an error.
  using Apply = std::function<absl::Status(const std::vector<std::string>& contents)>;

  // Fails if the files cannot be read or applied as they are now.
  static absl::StatusOr<WatchedFiles> Load(std::vector<std::string> paths, Apply apply);

  // Takes up a change once two calls have read the same, and logs that. Files that are missing or wrong leave
  // the last good ones in force.
  void Reload();

 private:
  WatchedFiles(std::vector<std::string> paths, Apply apply);

  absl::StatusOr<std::vector<std::string>> Read() const;
  absl::Status ApplySeen() const;
  std::string Names() const;

  std::vector<std::string> paths_;
  Apply apply_;
  absl::StatusOr<std::vector<std::string>> seen_;
  bool changing_ = false;
};

}  // namespace gemmd
