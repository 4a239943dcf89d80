#include "bench/service/neighbour.h"

#include <future>
#include <iostream>
#include <vector>

#include "client/cpp/client.h"

namespace gemmd::bench {
namespace {

constexpr absl::Duration kSpare = absl::Minutes(2);

}  // namespace

absl::Status RepeatProduct(const std::string& address, const std::string& weight, absl::Duration duration) {
  const absl::Time end = absl::Now() + duration;
  const auto repeat = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Connect(address));
    ABSL_ASSIGN_OR_RETURN(const StoredTensor stored, client.Find(weight));
    while (absl::Now() < end) {
      ABSL_RETURN_IF_ERROR(client.Linear(stored, stored).status());
      std::cout << '.' << std::flush;
    }
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> callers(kLargeCallers);
  for (std::future<absl::Status>& caller : callers) caller = std::async(std::launch::async, repeat);
  absl::Status status;
  for (std::future<absl::Status>& caller : callers) status.Update(caller.get());
  return status;
}

absl::StatusOr<Neighbour> Neighbour::Start(const std::string& address, const std::string& weight,
                                           absl::Duration duration, const std::filesystem::path& log) {
  Neighbour neighbour;
  ABSL_ASSIGN_OR_RETURN(
      neighbour.process_,
      ServerProcess::Start({std::filesystem::read_symlink("/proc/self/exe"), "repeat-product", address,
                            weight, absl::StrCat(absl::ToDoubleSeconds(duration + kSpare))},
                           log, /*listens=*/false));
  for (std::error_code missing; std::filesystem::file_size(log, missing) < kLargeCallers || missing;) {
    ABSL_RETURN_IF_ERROR(neighbour.Check());
    absl::SleepFor(absl::Milliseconds(10));
  }
  return neighbour;
}

absl::Status Neighbour::Check() const {
  return process_->Ended() ? absl::AbortedError("the process that sends large products has ended")
                           : absl::OkStatus();
}

}  // namespace gemmd::bench
