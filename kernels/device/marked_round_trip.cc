#include "absl/status/status_macros.h"
#include "kernels/device/round_trip.h"

namespace gemmd {
namespace {

class MarkedRoundTrip final : public RoundTrip {
 public:
  explicit MarkedRoundTrip(Stream& stream) : stream_(stream) {}

  absl::Status CopyIn(const Transfer& transfer) override { return Copy(transfer, kStart, kCopiedIn); }
  absl::Status CopyOut(const Transfer& transfer) override { return Copy(transfer, kComputed, kCopiedOut); }

  absl::StatusOr<Timing> Wait() override {
    ABSL_RETURN_IF_ERROR(stream_.Synchronize());
    Timing timing;
    ABSL_ASSIGN_OR_RETURN(timing.copy_in, stream_.Between(kStart, kCopiedIn));
    ABSL_ASSIGN_OR_RETURN(timing.kernel, stream_.Between(kCopiedIn, kComputed));
    ABSL_ASSIGN_OR_RETURN(timing.copy_out, stream_.Between(kComputed, kCopiedOut));
    return timing;
  }

 private:
  enum Mark : uint8_t { kStart, kCopiedIn, kComputed, kCopiedOut };

  absl::Status Copy(const Transfer& transfer, Mark before, Mark after) {
    ABSL_RETURN_IF_ERROR(stream_.Mark(before));
    ABSL_RETURN_IF_ERROR(stream_.Copy(transfer.to, transfer.from, transfer.bytes));
    return stream_.Mark(after);
  }

  Stream& stream_;
};

}  // namespace

std::unique_ptr<RoundTrip> MakeMarkedRoundTrip(Stream& stream) {
  return std::make_unique<MarkedRoundTrip>(stream);
}

}  // namespace gemmd
