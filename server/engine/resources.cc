#include "server/engine/resources.h"

#include "absl/strings/str_cat.h"
#include "tensor/retry_hint.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// Before it lets an allocation fail, it frees what the pools hold idle. If that is not enough, it says where
// the memory is.
class AccountableDevice final : public Device {
 public:
  AccountableDevice(std::unique_ptr<Device> device, Resources& resources)
      : device_(std::move(device)), resources_(resources) {}

  const DeviceInfo& info() const override { return device_->info(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override { return device_->CreateStream(); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateUrgentStream() override {
    return device_->CreateUrgentStream();
  }

  absl::StatusOr<Buffer> Allocate(Memory memory, int64_t bytes) override {
    absl::StatusOr<Buffer> buffer = device_->Allocate(memory, bytes);
    if (!absl::IsResourceExhausted(buffer.status())) return buffer;
    resources_.device_pool.Trim(0);
    resources_.pinned_pool.Trim(0);
    buffer = device_->Allocate(memory, bytes);
    if (!absl::IsResourceExhausted(buffer.status())) return buffer;
    const int64_t passing_bytes = resources_.device_pool.allocated_bytes();
    return WithRetryHint(
        absl::ResourceExhaustedError(absl::StrCat(buffer.status().message(), "; stored tensors take ",
                                                  HumanBytes(resources_.store.lasting_bytes()),
                                                  ", and running requests ", HumanBytes(passing_bytes))),
        passing_bytes >= bytes ? Resources::kStoreRetryMs : 0);
  }

 private:
  const std::unique_ptr<Device> device_;
  Resources& resources_;
};

}  // namespace

Resources::Resources(std::unique_ptr<Device> owned_device, int64_t queue_bytes, int64_t store_bytes)
    : device(std::make_unique<AccountableDevice>(std::move(owned_device), *this)),
      queue("queue", queue_bytes, kQueueRetryMs),
      store("store", store_bytes, kStoreRetryMs) {}

}  // namespace gemmd
