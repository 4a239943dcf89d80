// The batcher under any order of arrivals, turns and sheds.
#include "server/engine/batcher.h"

#include <algorithm>
#include <list>
#include <set>

#include "tests/properties/dice.h"

namespace gemmd {
namespace {

constexpr int64_t kMergeRows = 8;

// Plays the lane's part, and keeps its own account of the jobs.
class Simulation {
 public:
  explicit Simulation(Dice& dice) : dice_(dice) {}

  void Arrive() {
    auto job = std::make_unique<Job>();
    Step& step = job->steps[0];
    step.operands = {dice_.Fill({dice_.OneOf({kF32, kF32, kBf16}), {dice_.Between(1, kMergeRows + 1), 2}}),
                     weights_[dice_.Between(0, 1)]};
    step.product = InferProduct(step.operands.Map(SpecOf), {}).value();
    step.plan.merge_rows = kMergeRows;
    job->priority = dice_.OneOf({0, 0, 1, -1});
    waiting_.push_back(job.get());
    batcher_.Add(std::move(job));
  }

  void StartTurn() {
    if (!batcher_.has_work()) return;
    Batcher::Turn turn = batcher_.Next();
    const Jobs jobs = turn.batch->jobs();
    const std::optional<MergeKey> key = MergeKey::Of(*jobs.front());
    for (const Batcher::Turn& other : running_)
      EXPECT_FALSE(key && key == MergeKey::Of(*other.batch->jobs().front())) << "a queue runs twice";
    if (unfinished_.erase(turn.batch.get()) == 0) {
      int64_t rows = 0;
      for (const std::unique_ptr<Job>& job : jobs) {
        const auto same_queue = [&](const Job* other) { return MergeKey::Of(*other) == key; };
        const auto oldest = std::ranges::find_if(waiting_, same_queue);
        EXPECT_TRUE(!key || (oldest != waiting_.end() && *oldest == job.get())) << "a job is out of turn";
        EXPECT_EQ(waiting_.remove(job.get()), 1);
        rows += job->steps[0].product.m;
      }
      EXPECT_TRUE(jobs.size() == 1 || (key && rows <= kMergeRows));
    }
    running_.push_back(std::move(turn));
  }

  void EndTurn() {
    if (running_.empty()) return;
    const auto turn = running_.begin() + dice_.Between(0, std::ssize(running_) - 1);
    if (dice_.OneIn(4)) {
      unfinished_.insert(turn->batch.get());
    } else {
      turn->batch.reset();
    }
    batcher_.EndTurn(std::move(*turn));
    running_.erase(turn);
  }

  void Shed() {
    const int priority = dice_.OneOf({-1, 0, 1, 2});
    int lowest = priority;
    for (const Job* job : waiting_) lowest = std::min(lowest, job->priority);
    const std::unique_ptr<Job> job = batcher_.Shed(priority);
    ASSERT_EQ(job != nullptr, lowest < priority);
    if (job == nullptr) return;
    EXPECT_EQ(job->priority, lowest);
    EXPECT_EQ(waiting_.remove(job.get()), 1);
  }

  void Drain() {
    while (batcher_.has_work() || !running_.empty()) {
      StartTurn();
      EndTurn();
    }
    EXPECT_EQ(waiting_.size(), 0);
    EXPECT_EQ(unfinished_.size(), 0);
  }

 private:
  static TensorHandle Weight() {
    return std::make_shared<ResidentTensor>(
        Reservation(), DeviceTensor::Allocate(*TestDevice("cpu"), {kF32, {2, 2}}).value());
  }

  Dice& dice_;
  const std::array<TensorHandle, 2> weights_ = {Weight(), Weight()};
  Batcher batcher_;
  std::list<const Job*> waiting_;  // Oldest first.
  std::vector<Batcher::Turn> running_;
  std::set<const Batch*> unfinished_;
};

TEST(BatcherProperty, EveryJobLeavesOnceAndInItsQueuesOrder) {
  ForEachSeed(60, [](Dice& dice) {
    Simulation simulation(dice);
    for (int step = 0; step < 200; ++step) {
      const auto action = dice.OneOf({&Simulation::Arrive, &Simulation::Arrive, &Simulation::Arrive,
                                      &Simulation::StartTurn, &Simulation::EndTurn, &Simulation::Shed});
      (simulation.*action)();
    }
    simulation.Drain();
  });
}

}  // namespace
}  // namespace gemmd
