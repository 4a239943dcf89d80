// gemmctl info, get, ls and rm.
#include <google/protobuf/text_format.h>

#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "tensor/checkpoint/flags.h"
#include "tensor/files/npy.h"

namespace gemmd::cli {
namespace {

// It goes on after a failure, and names them all. A name is missing only if no replica has it.
absl::Status Remove(const std::vector<std::string>& names, const Connector& connect) {
  absl::Status status;
  const auto note = [&](const absl::Status& next) {
    if (!next.ok()) status = status.ok() ? next : WithContext(status.message(), next);
  };
  ABSL_ASSIGN_OR_RETURN(const std::vector<Connector> replicas, connect.Replicas());
  std::vector<Client> clients;
  for (const Connector& replica : replicas) {
    const absl::StatusOr<Client> client = replica();
    note(client.status());
    if (client.ok()) clients.push_back(*client);
  }
  for (const std::string& name : names) {
    for (size_t missing = 0; const Client& client : clients) {
      const absl::Status deleted = client.Delete({.name = name});
      if (!absl::IsNotFound(deleted) || ++missing == clients.size()) note(deleted);
    }
  }
  return status;
}

// "message_bytes: 67108864 queue_bytes: ...".
std::string Listed(const v1::Limits& limits) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  return printer.PrintToString(limits, &text) ? text : "";
}

}  // namespace

Command AddInfo(CLI::App& app) {
  return {
      app.add_subcommand("info", "Show the server's device, kernels and limits"),
      [](const Connector& connect) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const Client client, connect());
        ABSL_ASSIGN_OR_RETURN(const v1::GetServerInfoResponse info, client.Info());
        absl::PrintF("version  %s\ndevice   %s (%s)\n", info.version(), info.device(), info.device_name());
        absl::PrintF("store    %s of %s\n", HumanBytes(info.store_used_bytes()),
                     HumanBytes(info.limits().store_bytes()));
        absl::PrintF("queue    %s of %s\n", HumanBytes(info.queue_used_bytes()),
                     HumanBytes(info.limits().queue_bytes()));
        absl::PrintF("limits   %s\n", Listed(info.limits()));
        for (const v1::KernelInfo& kernel : info.kernels()) {
          absl::PrintF("kernel   %s: %s%s\n", kernel.name(), kernel.description(), kernel.dropped_because());
        }
        return absl::OkStatus();
      }};
}

Command AddGet(CLI::App& app) {
  struct Flags {
    std::string name;
    std::string output;
    std::optional<DType> dtype;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App* command = app.add_subcommand("get", "Save a stored tensor as .npy");
  command->add_option("name", flags->name, "The tensor")->required();
  command->add_option("-o,--output", flags->output, "The file to write")->required()->type_name("FILE");
  AddDTypeOption(*command, "--dtype", flags->dtype,
                 "A float type to convert to; float32 by default if NumPy lacks the stored type");
  return {command, [flags](const Connector& connect) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(const Client client, connect());
            ABSL_ASSIGN_OR_RETURN(const StoredTensor stored, client.Find(flags->name));
            if (!flags->dtype && !NpyHolds(stored.spec)) flags->dtype = DType::kFloat32;
            ABSL_ASSIGN_OR_RETURN(const Tensor tensor, client.Get(stored, flags->dtype));
            return WriteNpy(flags->output, tensor);
          }};
}

Command AddList(CLI::App& app) {
  const auto prefix = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("ls", "List stored tensors: name, type, memory and digest");
  command->add_option("prefix", *prefix, "Only names that start with this");
  return {command, [prefix](const Connector& connect) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(const Client client, connect());
            ABSL_ASSIGN_OR_RETURN(const std::vector<StoredTensor> tensors, client.List(*prefix));
            for (const StoredTensor& tensor : tensors) Print(tensor);
            return absl::OkStatus();
          }};
}

Command AddRemove(CLI::App& app) {
  const auto names = std::make_shared<std::vector<std::string>>();
  CLI::App* command =
      app.add_subcommand("rm", "Delete stored tensors, from every replica that --server names");
  command->add_option("names", *names, "The tensors")->required();
  return {command, [names](const Connector& connect) { return Remove(*names, connect); }};
}

}  // namespace gemmd::cli
