// gemmctl put.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <functional>
#include <iostream>
#include <memory>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/cli/command.h"
#include "tensor/checkpoint/flags.h"
#include "tensor/checkpoint/loader.h"
#include "tensor/text.h"

namespace gemmd::cli {
namespace {

struct Flags {
  std::string path;
  CheckpointOptions checkpoint;
  uint32_t idle_seconds = 0;
  int connections = kDefaultLoadWorkers;
};

// Turns true at the first SIGINT or SIGTERM. A second one ends the program.
const std::atomic<bool>& Interrupted() {
  static std::atomic<bool> interrupted = false;
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return interrupted;
}

// Stores all of a checkpoint or none of it. One connection carries less than a server can take, so it has
// several.
class Transaction {
 public:
  static absl::StatusOr<Transaction> Begin(const Checkpoint& checkpoint, const Flags& flags,
                                           const Connector& connect) {
    Transaction transaction(checkpoint, flags.idle_seconds);
    for (size_t i = 0; i < std::min<size_t>(flags.connections, checkpoint.tensors.size()); ++i) {
      ABSL_ASSIGN_OR_RETURN(Client client, connect());
      transaction.clients_.push_back(std::move(client));
    }
    return transaction;
  }

  absl::Status Run() {
    const absl::StatusOr<std::string> summary =
        Load(checkpoint_,
             {.program = "gemmctl", .workers = static_cast<int>(clients_.size()), .stop = Interrupted()},
             std::bind_front(&Transaction::Store, this));
    if (!summary.ok()) return TakeBack(summary.status());
    for (const Outcome& outcome : outcomes_) Print(outcome.stored);
    std::cerr << "gemmctl: " << *summary << '\n';
    return absl::OkStatus();
  }

 private:
  struct Outcome {
    StoredTensor stored;
    const Client* added_by = nullptr;  // Null if it was there before, or has not been stored.
  };

  Transaction(const Checkpoint& checkpoint, uint32_t idle_seconds)
      : checkpoint_(checkpoint), idle_seconds_(idle_seconds), outcomes_(checkpoint.tensors.size()) {}

  absl::Status Store(int worker, size_t index, const TensorSource& source) {
    const CheckpointTensor& tensor = checkpoint_.tensors[index];
    const Client& client = clients_[worker];
    const bool is_new = absl::IsNotFound(client.Find(tensor.name).status());
    ABSL_ASSIGN_OR_RETURN(outcomes_[index].stored,
                          client.Put(source, {.name = tensor.name,
                                              .store_as = tensor.store_as,
                                              .group_size = tensor.group_size,
                                              .idle_lifetime_seconds = idle_seconds_}));
    if (is_new) outcomes_[index].added_by = &client;
    if (worker == 0 || !absl::IsNotFound(clients_.front().Find(tensor.name).status()))
      return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the address leads to several servers, and each would get only some of the tensors; name one of "
        "them, "
        "or pass --connections=1");
  }

  absl::Status TakeBack(const absl::Status& cause) const {
    int deleted = 0;
    int stuck = 0;
    for (const Outcome& outcome : outcomes_) {
      if (outcome.added_by != nullptr) ++(outcome.added_by->Delete(outcome.stored).ok() ? deleted : stuck);
    }
    if (stuck > 0) return WithContext(absl::StrCat("could not take back ", stuck, " tensors"), cause);
    return deleted == 0 ? cause : WithContext(absl::StrCat("took back ", deleted, " tensors"), cause);
  }

  const Checkpoint& checkpoint_;
  uint32_t idle_seconds_;
  std::vector<Client> clients_;    // One for each worker.
  std::vector<Outcome> outcomes_;  // One for each tensor.
};

absl::Status Put(const Flags& flags, const Connector& connect) {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(flags.path, flags.checkpoint));
  ABSL_ASSIGN_OR_RETURN(Transaction transaction, Transaction::Begin(checkpoint, flags, connect));
  return transaction.Run();
}

}  // namespace

Command AddPut(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CheckpointOptions& options = flags->checkpoint;
  CLI::App* command = app.add_subcommand("put", "Store a .npy or .safetensors file, or a model's folder");
  command->footer("A tensor is named after its .npy file, or by its key without \".weight\".");
  command->add_option("path", flags->path, "The file or folder")->required();
  AddCheckpointFlags(*command, options);
  command->add_option("--name", options.name, "Another name, for a single tensor");
  command->add_flag("--transpose", options.transpose, "The matrices are saved as K x N; store them as N x K");
  command->add_option("--rows", options.rows, "Store only this many of the first rows");
  command->add_option("--idle-seconds", flags->idle_seconds,
                      "Delete a tensor once it has gone unused for this long");
  command->add_option("--connections", flags->connections, "How many tensors to send at once")
      ->check(CLI::Range(1, 64))
      ->capture_default_str();
  return {command, [flags](const Connector& connect) { return Put(*flags, connect); }};
}

}  // namespace gemmd::cli
