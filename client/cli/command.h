// What gemmctl's subcommands have in common.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <string>

#include "client/cpp/client.h"

namespace gemmd::cli {

// Opens a new connection to --server.
using Connector = std::function<absl::StatusOr<Client>()>;

// A subcommand, and what to do once its flags have been parsed.
struct Command {
  CLI::App* flags;
  std::function<absl::Status(const Connector&)> run;
};

Command AddInfo(CLI::App& app);
Command AddMatmul(CLI::App& app);
Command AddPut(CLI::App& app);
Command AddGet(CLI::App& app);
Command AddList(CLI::App& app);
Command AddRemove(CLI::App& app);
Command AddLoad(CLI::App& app);

void AddTypeOption(CLI::App& flags, const std::string& name, std::optional<DType>& dtype,
                   const std::string& help);

// The flags for a product's options, other than its transposes and C's factor.
void AddProductOptions(CLI::App& flags, MatmulCall& call);

// "queue 12.0 us, copy_in 3.1 us, ...".
std::string ToString(const Timing& timing);

// One line about a stored tensor.
void Print(const StoredTensor& tensor);

}  // namespace gemmd::cli
