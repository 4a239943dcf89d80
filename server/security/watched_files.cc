#include "server/security/watched_files.h"

#include <fstream>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "server/telemetry/log.h"
#include "tensor/portability.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr int64_t kLargestBytes = kMiB;

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  std::string contents(kLargestBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  contents.resize(file.read(contents.data(), std::ssize(contents)).gcount());
  if (std::ssize(contents) > kLargestBytes)
    return Invalid(Quoted(path), " is larger than ", HumanBytes(kLargestBytes));
  if (!file.eof()) return absl::ErrnoToStatus(errno, "cannot read " + Quoted(path));
  contents.shrink_to_fit();
  return contents;
}

}  // namespace

WatchedFiles::WatchedFiles(std::vector<std::string> paths, Apply apply)
    : paths_(std::move(paths)), apply_(std::move(apply)), seen_(Read()) {}

absl::StatusOr<WatchedFiles> WatchedFiles::Load(std::vector<std::string> paths, Apply apply) {
  WatchedFiles files(std::move(paths), std::move(apply));
  ABSL_RETURN_IF_ERROR(files.ApplySeen());
  return files;
}

void WatchedFiles::Reload() {
  absl::StatusOr<std::vector<std::string>> now = Read();
  const bool was_changing = std::exchange(changing_, now != seen_);
  seen_ = std::move(now);
  if (changing_ || !was_changing) return;
  if (const absl::Status status = ApplySeen(); !status.ok()) {
    LOG(WARNING) << status.message() << "; the earlier contents stay in use";
  } else {
    LogEvent("reloaded " + Names());
  }
}

absl::StatusOr<std::vector<std::string>> WatchedFiles::Read() const {
  std::vector<std::string> contents;
  for (const std::string& path : paths_) {
    ABSL_ASSIGN_OR_RETURN(contents.emplace_back(), ReadSmallFile(path));
  }
  return contents;
}

absl::Status WatchedFiles::ApplySeen() const {
  return seen_.ok() ? WithContext(Names(), apply_(*seen_)) : seen_.status();
}

std::string WatchedFiles::Names() const {
  return absl::StrJoin(paths_, " and ",
                       [](std::string* out, const std::string& path) { *out += Quoted(path); });
}

}  // namespace gemmd
