// gemmctl info, get, ls and rm.
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "tensor/files/npy.h"

namespace gemmd::cli {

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
        absl::PrintF("message  up to %s\n", HumanBytes(info.limits().message_bytes()));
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
  AddTypeOption(*command, "--dtype", flags->dtype,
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
  CLI::App* command = app.add_subcommand("rm", "Delete stored tensors");
  command->add_option("names", *names, "The tensors")->required();
  return {command, [names](const Connector& connect) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(const Client client, connect());
            absl::Status status;
            for (const std::string& name : *names) {
              absl::Status deleted = client.Delete({.name = name});
              if (!deleted.ok() && !status.ok()) deleted = WithContext(status.message(), deleted);
              if (!deleted.ok()) status = deleted;
            }
            return status;
          }};
}

}  // namespace gemmd::cli
