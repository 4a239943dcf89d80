// gemmctl, the command-line client.
#include <iostream>

#include "absl/log/initialize.h"
#include "client/cli/command.h"

int main(int argc, char** argv) {
  namespace cli = gemmd::cli;
  CLI::App app("gemmctl multiplies, stores and load-tests through a gemmd server.");
  std::string server = "127.0.0.1:50051";
  gemmd::ClientOptions options;
  app.set_version_flag("--version", GEMMD_VERSION);
  app.add_option("--server", server, "The server's address")
      ->type_name("HOST:PORT")
      ->envname("GEMMD_SERVER")
      ->capture_default_str();
  app.add_option_function<double>(
         "--timeout", [&](double seconds) { options.timeout = absl::Seconds(seconds); },
         "Seconds to allow each call")
      ->check(CLI::Range(1e-6, 1e9).description(""));
  app.require_subcommand(0, 1)->fallthrough();
  const std::array commands = {cli::AddInfo(app), cli::AddMatmul(app), cli::AddPut(app), cli::AddGet(app),
                               cli::AddList(app), cli::AddRemove(app), cli::AddLoad(app)};
  CLI11_PARSE(app, argc, argv);
  absl::InitializeLog();

  const auto* chosen =
      std::ranges::find_if(commands, [](const cli::Command& command) { return command.flags->parsed(); });
  if (chosen == commands.end()) {
    std::cerr << app.help();
    return 1;
  }
  const absl::Status status = chosen->run([&] { return gemmd::Client::Connect(server, options); });
  if (status.ok()) return 0;
  std::cerr << "gemmctl: " << status.message() << " (" << absl::StatusCodeToString(status.code()) << ")\n";
  return 1;
}
