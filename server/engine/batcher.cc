#include "server/engine/batcher.h"

#include <utility>

namespace gemmd {

struct Batcher::Queue {
  std::optional<MergeKey> key;
  int priority = 0;
  std::deque<std::unique_ptr<Job>> jobs;
  std::unique_ptr<Batch> unfinished;
};

std::optional<MergeKey> MergeKey::Of(const Job& job) {
  const auto& [a, b, c, bias] = job.operands;
  const auto* weight = std::get_if<TensorHandle>(&b);
  if (weight == nullptr || job.product.m > job.plan.merge_rows || !StacksByRows(job)) return std::nullopt;
  return MergeKey{.b = weight->get(),
                  .a_dtype = SpecOf(a).dtype,
                  .a_scaled = SpecOf(a).quant.has_value(),
                  .c_dtype = c ? std::optional(SpecOf(*c).dtype) : std::nullopt,
                  .bias = bias,
                  .options = job.product.options,
                  .plan = job.plan,
                  .priority = job.priority};
}

void Batcher::Add(std::unique_ptr<Job> job) {
  ++waiting_;
  std::optional<MergeKey> key = MergeKey::Of(*job);
  if (const auto waiting = key ? merging_.find(*key) : merging_.end(); waiting != merging_.end()) {
    waiting->second->jobs.push_back(std::move(job));
    return;
  }
  auto queue = std::make_shared<Queue>(std::move(key), job->priority);
  queue->jobs.push_back(std::move(job));
  if (queue->key) merging_.emplace(*queue->key, queue);
  MakeReady(std::move(queue));
}

Batcher::Turn Batcher::Next() {
  std::shared_ptr<Queue> queue = std::move(ready_.extract(ready_.begin()).mapped());
  running_.push_back(queue.get());
  if (queue->unfinished != nullptr) return {std::move(queue->unfinished), queue};
  std::vector<std::unique_ptr<Job>> jobs;
  int64_t rows = 0;
  do {
    rows += queue->jobs.front()->product.m;
    jobs.push_back(std::move(queue->jobs.front()));
    queue->jobs.pop_front();
    --waiting_;
  } while (!queue->jobs.empty() && rows + queue->jobs.front()->product.m <= jobs.front()->plan.merge_rows);
  return {std::make_unique<Batch>(std::move(jobs)), std::move(queue)};
}

void Batcher::EndTurn(Turn turn) {
  Queue& queue = *turn.queue;
  std::erase(running_, &queue);
  queue.unfinished = std::move(turn.batch);
  if (queue.unfinished != nullptr || !queue.jobs.empty()) {
    MakeReady(std::move(turn.queue));
  } else if (queue.key) {
    merging_.erase(*queue.key);
  }
}

std::unique_ptr<Job> Batcher::Shed(int priority) {
  Queue* lowest = nullptr;
  const auto consider = [&](Queue* queue) {
    if (queue->jobs.empty() || queue->priority >= priority) return;
    lowest = queue;
    priority = queue->priority;
  };
  for (Queue* queue : running_) consider(queue);
  auto ready = ready_.end();
  while (ready != ready_.begin() && std::prev(ready)->first < priority) consider((--ready)->second.get());
  if (lowest == nullptr) return nullptr;

  std::unique_ptr<Job> job = std::move(lowest->jobs.back());
  lowest->jobs.pop_back();
  --waiting_;
  if (ready != ready_.end() && ready->second.get() == lowest && lowest->jobs.empty() && !lowest->unfinished) {
    if (lowest->key) merging_.erase(*lowest->key);
    ready_.erase(ready);
  }
  return job;
}

void Batcher::MakeReady(std::shared_ptr<Queue> queue) {
  const int priority = queue->priority;
  ready_.emplace(priority, std::move(queue));
}

}  // namespace gemmd
