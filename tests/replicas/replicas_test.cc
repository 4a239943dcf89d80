// The C++ client, the load generator and gemmctl on three servers, with no proxy.
#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/str_join.h"
#include "client/cli/load/generator.h"
#include "client/cli/load/target_builder.h"
#include "tensor/files/npy.h"
#include "tensor/retry_hint.h"
#include "tests/end_to_end/fixture.h"

namespace gemmd {
namespace {

using testing::FieldsAre;

constexpr int kReplicas = 3;

class ReplicasTest : public ServerTest {
 protected:
  void SetUp() override {
    // Each on an address of its own, where nothing else takes its port while it is down.
    for (int i = 0; i < kReplicas; ++i) addresses_[i] = absl::StrCat("127.0.0.", i + 2, ":0");
    for (int i = 0; i < kReplicas; ++i) StartReplica(i);
    address_ = absl::StrJoin(addresses_, ",");
    client_ = std::make_unique<Client>(Client::Connect(address_, {.timeout = absl::Minutes(1)}).value());
  }

  void StartReplica(int replica, const std::string& flag = "--streams=1") {
    replicas_[replica].reset();
    replicas_[replica] = std::make_unique<Process>(std::vector<std::string>{
        "gemmd", "--listen=" + addresses_[replica], "--metrics-listen=none", "--device=cpu", flag});
    std::string line;
    while (!absl::StrContains(line, " on 127.")) ASSERT_NE(line = replicas_[replica]->ReadLine(), "");
    addresses_[replica] = absl::StripAsciiWhitespace(line.substr(line.rfind(' ')));
  }

  void Stop(int replica, int signal) {
    replicas_[replica]->Signal(signal);
    replicas_[replica]->Wait();
  }

  Client Only(int replica, const ClientOptions& options = {}) const {
    return Client::Connect(addresses_[replica], options).value();
  }

  int CountCopies(std::string_view prefix = {}) const {
    int copies = 0;
    for (int i = 0; i < kReplicas; ++i) copies += std::ssize(Only(i).List(prefix).value());
    return copies;
  }

  Finished Ctl(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"gemmctl", "--server=" + address_});
    return RunProgram(arguments);
  }

  std::array<std::unique_ptr<Process>, kReplicas> replicas_;
  std::array<std::string, kReplicas> addresses_;
  const Tensor x_ = Numbers(kF32, {2}, {3, 4});
  const Tensor w_ = Numbers(kF32, {1, 2}, {1, 2});
};

TEST_F(ReplicasTest, EveryReplicaGetsCallsAndWhatItLacksUntilThatIsDeleted) {
  ASSERT_THAT(client().Put(w_, {.name = "layer"}), IsOk());
  ASSERT_THAT(client().Put(Numbers(kF32, {1}, {100}), {.name = "layer.bias"}), IsOk());
  EXPECT_TRUE(Eventually([&] {
    const StoredTensor found = client().Find("layer").value();
    for (int i = 0; i < 2; ++i)
      EXPECT_THAT(client().Linear(x_, found).value().tensor.Values(), ElementsAre(111));
    return CountCopies() == 2 * kReplicas;
  }));
  const StoredTensor layer = client().Find("layer").value();
  EXPECT_THAT(client().Delete(layer), IsOk());
  EXPECT_THAT(client().Linear(x_, layer), Fails(StatusCode::kNotFound, "layer"));
  EXPECT_THAT(Client::Connect(address_)->Delete({.name = "layer.bias"}), IsOk());
  EXPECT_EQ(CountCopies(), 0);
}

TEST_F(ReplicasTest, LargeProductsAndGetsFindTheirTensors) {
  const Operands<Tensor> host = {RandomTensor({kF32, {4200, 600}}, 1), RandomTensor({kF32, {600, 60}}, 2)};
  const Tensor whole = Only(0).Matmul(host.a, host.b, {.whole = true}).value().tensor;
  const Tensor in_pieces = Only(0).Matmul(host.a, host.b).value().tensor;
  for (int i = 0; i < kReplicas; ++i) {
    const Client own = Client::Connect(address_).value();
    const StoredTensor b = own.Put(host.b).value();
    EXPECT_EQ(own.Get(b).value(), host.b);
    EXPECT_EQ(own.Matmul(host.a, b, {.whole = true}).value().tensor, whole);
    EXPECT_EQ(own.Matmul(host.a, host.b).value().tensor, in_pieces);
  }
  EXPECT_EQ(CountCopies(), 0);
}

TEST_F(ReplicasTest, ManyCallersUploadOnceToAReplicaWithRoomForOneCopy) {
  const Client single = Only(0);
  const Tensor row = RandomTensor({kF32, {1024}}, 1);
  const StoredTensor weight = single.Put(RandomTensor({kF32, {2048, 1024}}, 2)).value();
  const Tensor expected = single.Linear(row, weight).value().tensor;
  StartReplica(0, "--store-bytes=12MiB");
  std::vector<std::jthread> callers(16);
  for (std::jthread& caller : callers)
    caller = std::jthread([&] { EXPECT_EQ(single.Linear(row, weight).value().tensor, expected); });
}

TEST_F(ReplicasTest, AChangedFileOrAnOptionStopsTheUpload) {
  const std::filesystem::path path = ScratchPath("w.npy");
  ASSERT_THAT(WriteNpy(path, w_), IsOk());
  const Client single = Only(0);
  const StoredTensor from_file = single.Put(OpenNpy(path).value(), {.name = "w"}).value();
  const StoredTensor unkept = Only(0, {.upload_again = false}).Put(w_, {.name = "unkept"}).value();
  std::fstream(path).seekp(-1, std::ios::end).put('\x41');
  StartReplica(0);
  EXPECT_THAT(single.Linear(x_, from_file), Fails(StatusCode::kFailedPrecondition, "source has changed"));
  EXPECT_THAT(single.Linear(x_, unkept), Fails(StatusCode::kNotFound, "unkept"));
  EXPECT_EQ(CountCopies(), 0);
}

TEST_F(ReplicasTest, WaitsForRoomAsTheServerHints) {
  StartReplica(0, "--queue-bytes=2MiB");
  const Tensor square = RandomTensor({kF64, {240, 240}}, 1);  // The queue holds one such product.
  const auto refusals = [&](absl::Duration retry_for) {
    const Client single = Only(0, {.retry_for = retry_for});
    std::atomic<int> count = 0;
    std::vector<std::jthread> callers(8);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        const absl::Status status = single.Matmul(square, square).status();
        EXPECT_TRUE(status.ok() || RetryHintMs(status) > 0) << status;
        if (!status.ok()) ++count;
      });
    }
    callers.clear();
    return count.load();
  };
  EXPECT_TRUE(Eventually([&] { return refusals(absl::ZeroDuration()) > 0; }));
  EXPECT_EQ(refusals(absl::Seconds(30)), 0);
}

TEST_F(ReplicasTest, GivesUpSoonOnADeadAddressAndAtTheDeadline) {
  const Client hurried = Only(0, {.timeout = absl::Seconds(1), .retry_for = absl::Hours(1)});
  Stop(0, SIGKILL);
  const absl::Time start = absl::Now();
  EXPECT_THAT(Client::Connect(addresses_[0], {.retry_for = absl::Hours(1)}),
              Fails(StatusCode::kUnavailable, "cannot reach gemmd at " + addresses_[0]));
  EXPECT_FALSE(hurried.Info().ok());
  EXPECT_LT(absl::Now() - start, absl::Seconds(5));
  EXPECT_THAT(Client::Connect(address_), IsOk());
}

TEST_F(ReplicasTest, GemmctlPutsAndRemovesOnAllOrNone) {
  const std::string model = SamplePath("model.safetensors");
  EXPECT_THAT(Ctl({"put", model, "--tensor=layer"}), FieldsAre(0, HasSubstr(addresses_[2] + ": loaded 2")));
  EXPECT_EQ(CountCopies("layer"), 2 * kReplicas);
  ASSERT_THAT(Only(0).Delete({.name = "layer"}), IsOk());
  EXPECT_THAT(Ctl({"rm", "layer", "layer.bias"}), FieldsAre(0, ""));
  EXPECT_THAT(Ctl({"rm", "layer"}), FieldsAre(1, HasSubstr("NOT_FOUND")));

  ASSERT_THAT(Only(2).Put(w_, {.name = "layer.bias"}), IsOk());
  EXPECT_THAT(Ctl({"put", model}), FieldsAre(1, HasSubstr("other content")));
  EXPECT_EQ(CountCopies(), 1);

  Stop(0, SIGKILL);
  const auto names_the_replica = FieldsAre(1, HasSubstr("cannot reach gemmd at " + addresses_[0]));
  EXPECT_THAT(Ctl({"put", model}), names_the_replica);
  EXPECT_THAT(Ctl({"rm", "layer.bias"}), names_the_replica);
  EXPECT_TRUE(Only(2).List()->empty());
}

class ReplicasLoadTest : public ReplicasTest, public testing::WithParamInterface<load::Transport> {};

TEST_P(ReplicasLoadTest, SurvivesTheLossOfEveryReplicaInTurn) {
  const load::Recipe recipe = {.weight = {.shape = {24, 128}, .store_as = kInt4}, .weights = 2};
  const load::Target target =
      load::TargetBuilder(address_, {client()}, {}).Build({recipe}, GetParam()).value();
  const load::Load load = {.transport = GetParam(),
                           .callers = 6,
                           .window = IsStream(GetParam()) ? 4 : 1,
                           .rate = 500,
                           .connections = 2,
                           .duration = absl::Minutes(1)};
  int restarts = 0;
  const load::Outcome outcome = Generate(target, load, [&](const load::Progress& progress) {
                                  if (progress.counts.answered == 0) return true;
                                  if (restarts == kReplicas) return CountCopies() == 0;
                                  Stop(restarts, restarts == 1 ? SIGKILL : SIGTERM);
                                  StartReplica(restarts++);
                                  return true;
                                }).value();
  EXPECT_EQ(restarts, kReplicas);
  EXPECT_THAT(outcome.total.Verdict(), IsOk());
  EXPECT_GT(CountCopies(), 0);
}

INSTANTIATE_TEST_SUITE_P(Over, ReplicasLoadTest,
                         testing::Values(load::Transport::kUnary, load::Transport::kStream,
                                         load::Transport::kBundles, load::Transport::kClient),
                         [](const auto& test) { return std::string(Name(test.param)); });

}  // namespace
}  // namespace gemmd
