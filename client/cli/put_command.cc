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

// Stores a checkpoint on one replica, in a way that can be undone. One connection carries less than a server
// can take, so it has several.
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

  // Returns a line that sums it up.
  absl::StatusOr<std::string> Run(std::string_view label) {
    return Load(checkpoint_,
                {.program = label, .workers = static_cast<int>(clients_.size()), .stop = Interrupted()},
                std::bind_front(&Transaction::Store, this));
  }

  void PrintTensors() const {
    for (const Outcome& outcome : outcomes_) Print(outcome.stored);
  }

  // Deletes what it added, and counts that.
  void TakeBack(int& deleted, int& stuck) const {
    for (const Outcome& outcome : outcomes_) {
      if (outcome.added_by != nullptr) ++(outcome.added_by->Delete(outcome.stored).ok() ? deleted : stuck);
    }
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
    if (!absl::IsNotFound(clients_.front().Find(tensor.name).status())) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the address leads to several servers, and each would get only some of the tensors; give --server "
        "the "
        "replicas' own addresses");
  }

  const Checkpoint& checkpoint_;
  uint32_t idle_seconds_;
  std::vector<Client> clients_;    // One for each worker.
  std::vector<Outcome> outcomes_;  // One for each tensor.
};

absl::Status TakeBack(const std::vector<Transaction>& transactions, const absl::Status& cause) {
  int deleted = 0;
  int stuck = 0;
  for (const Transaction& transaction : transactions) transaction.TakeBack(deleted, stuck);
  if (stuck > 0) return WithContext(absl::StrCat("could not take back ", stuck, " tensors"), cause);
  return deleted == 0 ? cause : WithContext(absl::StrCat("took back ", deleted, " tensors"), cause);
}

// Stores all of the checkpoint on every replica, or none of it on any.
absl::Status Put(const Flags& flags, const Connector& connect) {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(flags.path, flags.checkpoint));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Connector> replicas, connect.Replicas());
  std::vector<Transaction> transactions;
  for (const Connector& replica : replicas) {
    ABSL_ASSIGN_OR_RETURN(Transaction transaction, Transaction::Begin(checkpoint, flags, replica));
    transactions.push_back(std::move(transaction));
  }
  const bool several = replicas.size() > 1;
  std::string summaries;
  for (size_t i = 0; i < replicas.size(); ++i) {
    const std::string& address = replicas[i].address;
    const std::string label = several ? "gemmctl: " + address : "gemmctl";
    const absl::StatusOr<std::string> summary = transactions[i].Run(label);
    if (!summary.ok())
      return TakeBack(transactions, several ? WithContext(address, summary.status()) : summary.status());
    absl::StrAppend(&summaries, label, ": ", *summary, "\n");
  }
  transactions.front().PrintTensors();
  std::cerr << summaries;
  return absl::OkStatus();
}

}  // namespace

Command AddPut(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CheckpointOptions& options = flags->checkpoint;
  CLI::App* command = app.add_subcommand("put", "Store a .npy or .safetensors file, or a model's folder");
  command->footer(
      "A tensor is named after its .npy file, or by its key without \".weight\". It goes to every replica "
      "that --server names.");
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
