// gemmd-bench times our kernels beside their peers, and checks every result.
#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "absl/log/initialize.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "bench/contender.h"
#include "bench/report.h"
#include "tensor/reference.h"

namespace gemmd::bench {
namespace {

struct Flags {
  std::string suite = "w4a8";
  std::vector<std::string> shapes;
  std::vector<int64_t> rows = {1, 16, 64};
  bool other_weights = false;
  std::vector<std::string> only;
  std::string csv;
};

// N×K: layers of Llama 3 8B and 70B, and an expert of DeepSeek-V3.
constexpr std::array<std::pair<int64_t, int64_t>, 7> kWeights = {
    {{4096, 4096}, {6144, 4096}, {28672, 4096}, {4096, 14336}, {8192, 8192}, {8192, 28672}, {2048, 7168}}};

// Layers of other public models, on which nothing is tuned.
constexpr std::array<std::pair<int64_t, int64_t>, 20> kOtherWeights = {{
    {3072, 768},  {50257, 768},                                  // GPT-2
    {1536, 576},                                                 // SmolLM2 135M
    {4864, 896},                                                 // Qwen2.5 0.5B
    {4608, 3584}, {18944, 3584}, {3584, 18944}, {152064, 3584},  // Qwen2.5 7B
    {5120, 5120}, {13824, 5120}, {5120, 13824},                  // Llama 2 13B
    {9216, 2304},                                                // Gemma 2 2B
    {3072, 8192},                                                // Phi-3 mini
    {1408, 2048}, {2048, 10944},                                 // DeepSeek-V2-Lite
    {576, 7168},  {24576, 1536},                                 // DeepSeek-V3
    {5760, 2880},                                                // gpt-oss
    {4672, 4544},                                                // Falcon 7B
    {1024, 4096},                                                // Mistral 7B
}};

constexpr std::array kFamilies = {
    GemmdContenders,
#ifdef GEMMD_CUTLASS_PEER
    CutlassContenders,
#endif
    CublasLtContenders,
    ReadOnlyContenders,
};

absl::StatusOr<std::vector<ProblemSize>> Sizes(const Flags& flags) {
  std::vector<ProblemSize> sizes;
  for (const std::string& shape : flags.shapes) {
    const std::vector<std::string_view> sides = absl::StrSplit(shape, 'x');
    auto& [m, n, k] = sizes.emplace_back();
    if (sides.size() != 3 || !absl::SimpleAtoi(sides[0], &m) || !absl::SimpleAtoi(sides[1], &n) ||
        !absl::SimpleAtoi(sides[2], &k) || std::min({m, n, k}) < 1 || std::max({m, n, k}) > kMiB) {
      return Invalid(Quoted(shape), " is not MxNxK, with each from 1 to 2^20");
    }
  }
  if (!sizes.empty()) return sizes;
  using Weights = absl::Span<const std::pair<int64_t, int64_t>>;
  for (const auto& [n, k] : flags.other_weights ? Weights(kOtherWeights) : Weights(kWeights)) {
    for (int64_t m : flags.rows) sizes.push_back({m, n, k});
  }
  return sizes;
}

// Adds the contender's fastest variant to the report, unless none takes the shape.
absl::Status Measure(const Workload& workload, const Contender& contender, Report& report) {
  const Gpu& gpu = workload.gpu();
  ABSL_ASSIGN_OR_RETURN(
      const ColdWeights weights,
      ColdWeights::Create(gpu.device, gpu.stream, contender.weights.get(), contender.weight_bytes));
  const Product& product = workload.product();
  Measurement best{{product.m, product.n, product.k},
                   contender.implementation,
                   contender.precision,
                   absl::InfiniteDuration()};
  const Launch* fastest = nullptr;
  for (const Launch& variant : contender.variants) {
    const absl::StatusOr<absl::Duration> time = weights.Time(variant, gpu.stream);
    if (absl::IsUnimplemented(time.status())) continue;
    ABSL_RETURN_IF_ERROR(WithContext(contender.implementation, time.status()));
    if (*time < best.time) std::tie(best.time, fastest) = std::pair(*time, &variant);
  }
  if (fastest == nullptr) return absl::OkStatus();
  if (contender.writes_result) {
    ABSL_RETURN_IF_ERROR(workload.Poison());
    ABSL_RETURN_IF_ERROR((*fastest)(weights.first_copy()));
    ABSL_ASSIGN_OR_RETURN(best.error, workload.Error());
  }
  report.Add(best);
  const double tolerance = Tolerance(workload.activations().spec(), workload.weight().spec(),
                                     {.precision = contender.precision}, product.result.dtype);
  if (contender.implementation.starts_with("gemmd") && best.error > tolerance) {
    return absl::DataLossError(
        absl::StrCat(contender.implementation, " is outside its tolerance of ", tolerance));
  }
  return absl::OkStatus();
}

absl::Status Run(const Flags& flags) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ProblemSize> sizes, Sizes(flags));
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenCudaDevice(0));
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, device->CreateStream());
  BufferPool pool(*device, Memory::kDevice, 4 * kGiB);
  std::ofstream csv(flags.csv.empty() ? "/dev/null" : flags.csv);
  if (!csv) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", Quoted(flags.csv)));
  const DType activations = flags.suite == "w4a8" ? DType::kFloat8E4M3 : DType::kBFloat16;
  std::cout << flags.suite << " on " << device->info().name << '\n';
  Report report(flags.suite, activations, std::cout, csv);

  for (const ProblemSize& size : sizes) {
    ABSL_ASSIGN_OR_RETURN(const Workload workload,
                          Workload::Create({*device, *stream, pool}, size, activations));
    for (const auto family : kFamilies) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<Contender> contenders, family(workload));
      for (const Contender& contender : contenders) {
        const auto names_it = [&](const std::string& prefix) {
          return contender.implementation.starts_with(prefix);
        };
        if (flags.only.empty() || std::ranges::any_of(flags.only, names_it))
          ABSL_RETURN_IF_ERROR(Measure(workload, contender, report));
      }
    }
  }
  report.PrintMeans();
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemmd::bench

int main(int argc, char** argv) {
  gemmd::bench::Flags flags;
  CLI::App app(
      "gemmd-bench times gemmd's kernels beside their peers on the first GPU, with weights never in L2.");
  app.add_option("--suite", flags.suite, "FP8 or BF16 activations on INT4 weights")
      ->check(CLI::IsMember({"w4a8", "w4a16"}))
      ->capture_default_str();
  CLI::Option* shapes =
      app.add_option("--shapes", flags.shapes, "Shapes to time, in place of the seven standard weights")
          ->delimiter(',')
          ->type_name("MxNxK,...");
  app.add_option("--rows", flags.rows, "Values of M for the standard weights")
      ->delimiter(',')
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str()
      ->excludes(shapes);
  app.add_flag("--other-weights", flags.other_weights,
               "Time twenty other public layers, in place of the seven")
      ->excludes(shapes);
  app.add_option("--only", flags.only, "Only implementations whose names start with one of these")
      ->delimiter(',');
  app.add_option("--csv", flags.csv, "Also write the measurements here")->type_name("FILE");
  CLI11_PARSE(app, argc, argv);
  absl::InitializeLog();
  const absl::Status status = gemmd::bench::Run(flags);
  if (!status.ok()) std::cerr << "gemmd-bench: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
