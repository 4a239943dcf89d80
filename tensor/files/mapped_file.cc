#include "tensor/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<MappedFile> MappedFile::Open(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  const absl::Cleanup close_file = [file] { close(file); };
  struct stat info{};
  if (fstat(file, &info) != 0 || !S_ISREG(info.st_mode)) return Invalid("it is not a regular file");
  if (info.st_size == 0) return Invalid("it is empty");
  const size_t size = info.st_size;
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map it");
  return MappedFile{{data, [size](void* mapped) { munmap(mapped, size); }},
                    {static_cast<const char*>(data), size}};
}

}  // namespace gemmd
