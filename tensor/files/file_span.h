// Bytes of an open file, mapped only while they are in use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace gemmd {

// Copies share one descriptor. Thread-safe.
class FileSpan {
 public:
  // The whole file.
  static absl::StatusOr<FileSpan> Open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_->path; }
  int64_t size() const { return size_; }

  // The range must lie within this span.
  FileSpan Subspan(int64_t offset, int64_t bytes) const { return {file_, offset_ + offset, bytes}; }

  enum class Access : uint8_t { kMostPages, kFewPages };

  // A flat Cord. Mapped pages count as the process's memory, so they are unmapped with its last piece.
  absl::StatusOr<absl::Cord> Map(Access access = Access::kMostPages) const;

 private:
  struct File {
    ~File();

    std::filesystem::path path;
    int descriptor;
  };

  FileSpan(std::shared_ptr<const File> file, int64_t offset, int64_t size)
      : file_(std::move(file)), offset_(offset), size_(size) {}

  std::shared_ptr<const File> file_;
  int64_t offset_;
  int64_t size_;
};

}  // namespace gemmd
