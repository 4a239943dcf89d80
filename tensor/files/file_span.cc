#include "tensor/files/file_span.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "tensor/text.h"

namespace gemmd {

FileSpan::File::~File() { close(descriptor); }

absl::StatusOr<FileSpan> FileSpan::Open(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  auto file = std::make_shared<const File>(path, descriptor);
  struct stat info{};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  if (info.st_size == 0) return Invalid("it is empty");
  return FileSpan(std::move(file), 0, info.st_size);
}

absl::StatusOr<absl::Cord> FileSpan::Map(Access access) const {
  if (size_ == 0) return absl::Cord();
  // Touching a page past the end of the file would end the process.
  if (struct stat info{}; fstat(file_->descriptor, &info) != 0 || info.st_size < offset_ + size_) {
    return absl::DataLossError("it was cut short while it was being read");
  }
  const int64_t lead = offset_ % getpagesize();
  const int64_t length = lead + size_;
  const int flags = MAP_PRIVATE | (access == Access::kMostPages ? MAP_POPULATE : 0);
  void* pages = mmap(nullptr, length, PROT_READ, flags, file_->descriptor, offset_ - lead);
  if (pages == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map it");
  return absl::MakeCordFromExternal(std::string_view(static_cast<const char*>(pages) + lead, size_),
                                    [pages, length] { munmap(pages, length); });
}

}  // namespace gemmd
