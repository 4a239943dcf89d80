// Random products through the real engine, on several streams.
#include "server/engine/engine.h"

#include <cmath>
#include <future>
#include <numeric>
#include <thread>

#include "server/engine/planner.h"
#include "server/store/tensor_store.h"
#include "tests/properties/dice.h"
#include "tests/support/on_engine.h"

namespace gemmd {
namespace {

using Pending = std::future<absl::StatusOr<Reply>>;

double RootMeanSquare(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   std::max<double>(values.size(), 1));
}

// In a result of a few elements, every sum may happen to cancel. So the error is measured against the size
// that such sums usually have, if that is larger.
void ExpectNearReference(const RandomProduct& random, const Product& product, const Tensor& result) {
  const auto& [operands, options] = random;
  ASSERT_EQ(result.spec(), product.result);
  const std::vector<double> exact = Fp64Reference(operands, options).value();
  std::vector<double> errors = result.Values();
  std::ranges::transform(errors, exact, errors.begin(), std::minus());
  const Operands<double> sizes = operands.Map([](const Tensor& x) { return RootMeanSquare(Dequantize(x)); });
  const double usual = std::hypot(options.alpha * sizes.a * sizes.b * std::sqrt(product.k),
                                  options.beta * sizes.c.value_or(0), sizes.bias.value_or(0));
  EXPECT_LE(RootMeanSquare(errors),
            Tolerance(operands.a.spec(), operands.b.spec(), options, product.result.dtype) *
                std::max(RootMeanSquare(exact), usual))
      << operands.a.spec().ToString() << " times " << operands.b.spec().ToString() << " gives "
      << product.result.ToString();
}

class EngineProperty : public OnEngine {
 protected:
  void SetUp() override {
    StartEngine(4 * kMiB, {.streams = 2});
    if (!IsSkipped()) planner_.emplace(*registry_, /*most_flops=*/1e12);
  }

  // A job that is answered twice, or never, makes `answer` throw.
  std::unique_ptr<Job> MakeJob(const Operands<Operand>& operands, const MatmulOptions& options,
                               Pending& answer) {
    const PlannedProduct planned = planner_->Plan(operands.Map(SpecOf), options, "").value();
    auto job = std::make_unique<Job>();
    job->steps = {{operands, planned.product, planned.plan}};
    std::promise<absl::StatusOr<Reply>> promise;
    answer = promise.get_future();
    job->done = [promise = std::move(promise)](absl::StatusOr<Reply> reply) mutable {
      promise.set_value(std::move(reply));
    };
    return job;
  }

  Tensor RunAlone(const Operands<Operand>& operands, const MatmulOptions& options) {
    Pending answer;
    EXPECT_THAT(engine_->Submit(MakeJob(operands, options, answer)), IsOk());
    return std::get<Tensor>(answer.get().value().result());
  }

  std::optional<Planner> planner_;
};

TEST_P(EngineProperty, AnyProductEqualsTheReference) {
  ForEachSeed(400, [&](Dice& dice) {
    const RandomProduct random = dice.Product();
    const Operands<Operand> operands = random.operands.Map([&](const Tensor& tensor) {
      return tensor.spec().dtype == kInt4 || dice.OneIn(2) ? Operand(Store(tensor)) : Operand(tensor);
    });
    ExpectNearReference(random, InferProduct(operands.Map(SpecOf), random.options).value(),
                        RunAlone(operands, random.options));
  });
}

TEST_P(EngineProperty, MergedJobsGetTheBitsThatTheyGetAlone) {
  int merged = 0;
  ForEachSeed(80, [&](Dice& dice) {
    const int64_t n = dice.Extent(70);
    const int64_t k = dice.Extent(300);
    const bool transpose_b = !dice.OneIn(3);
    const Operand weight = Store(dice.Fill(dice.FactorSpec(transpose_b ? Shape{n, k} : Shape{k, n})));
    TensorSpec a = dice.FactorSpec({1, k});
    if (a.dtype == kInt4) a = {kBf16, a.shape};  // INT4 is never inline.
    MatmulOptions options = dice.Options(a, SpecOf(weight));
    options.transpose_b = transpose_b;
    const auto bias = dice.OneIn(2) ? std::optional<Operand>(dice.Fill({kF32, {n}})) : std::nullopt;
    const bool with_c = dice.OneIn(3);

    std::vector<Operands<Operand>> jobs(dice.Between(2, 12));
    std::vector<Pending> answers(jobs.size());
    for (size_t i = 0; i < jobs.size(); ++i) {
      a.shape[0] = dice.Between(1, 4);
      jobs[i] = {.a = dice.Fill(a), .b = weight, .bias = bias};
      if (with_c) jobs[i].c = dice.Fill({kF16, {a.shape[0], n}});
      ASSERT_THAT(engine_->Enqueue(MakeJob(jobs[i], options, answers[i])), IsOk());
    }
    engine_->Wake();
    for (const Pending& answer : answers) answer.wait();
    for (size_t i = 0; i < jobs.size(); ++i) {
      const Reply reply = answers[i].get().value();
      merged += reply.batch_size > 1;
      EXPECT_EQ(std::get<Tensor>(reply.result()), RunAlone(jobs[i], options)) << "job " << i;
    }
  });
  EXPECT_GT(merged, 0);
}

TEST_P(EngineProperty, ConcurrentCallersGetTheirOwnAnswerOrAReasonExactlyOnce) {
  const Tensor weight = RandomTensor({kF32, {40, 24}}, 1);
  std::vector<std::pair<Tensor, Tensor>> cases;
  for (int64_t rows : {1, 2, 3, 4, 30, 4500}) {  // The last takes the lane for long jobs.
    const Tensor x = RandomTensor({kF32, {rows, 40}}, rows);
    cases.emplace_back(x, RunAlone({x, Store(weight)}, {}));
  }
  TensorStore store(absl::Clock::GetRealClock());
  std::atomic<int> computed = 0;
  const auto call = [&](Dice& dice) {
    const auto& [x, expected] = cases[dice.Between(0, dice.OneIn(5) ? 5 : 4)];
    if (dice.OneIn(10)) store.Delete("w").IgnoreError();
    absl::StatusOr<TensorHandle> handle = store.Get("w");
    if (!handle.ok()) handle = store.Put("w", Store(weight));
    Pending answer;
    std::atomic<bool> cancelled = false;
    std::unique_ptr<Job> job = MakeJob({x, handle.value()}, {}, answer);
    job->priority = dice.OneOf({-1, 0, 0, 1});
    job->cancelled = &cancelled;
    if (dice.OneIn(8)) job->deadline = absl::Now() + absl::Microseconds(dice.Between(0, 500));
    const absl::Status admission = engine_->Enqueue(std::move(job));
    engine_->Help();
    cancelled = dice.OneIn(8);
    const absl::StatusOr<Reply> reply = admission.ok() ? answer.get() : admission;
    computed += reply.ok();
    EXPECT_TRUE(reply.ok()
                    ? std::get<Tensor>(reply->result()) == expected
                    : absl::IsResourceExhausted(reply.status()) || absl::IsDeadlineExceeded(reply.status()) ||
                          (cancelled && absl::IsCancelled(reply.status())))
        << reply.status();
  };
  // With the queue nearly full, a long job must shed others or be refused.
  const Reservation taken = resources_->queue.Reserve(4 * kMiB - 1200 * kKiB).value();
  ForEachSeed(3, [&](Dice& dice) {
    std::vector<std::jthread> callers(8);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&call, own = Dice(dice.Between(0, kGiB))]() mutable {
        for (int i = 0; i < 40; ++i) call(own);
      });
    }
  });
  EXPECT_GT(computed, 0);
}

INSTANTIATE_ON_EACH_DEVICE(EngineProperty);

}  // namespace
}  // namespace gemmd
